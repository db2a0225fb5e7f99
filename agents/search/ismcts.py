"""Information-set Monte Carlo tree search, with one tree from the observer's side.

Each iteration deals the unseen cards afresh, walks the tree by the actions that are legal in that
deal, adds a node, and plays the game out with `greedy` in every seat.
"""

import math

import numpy as np

from ...engine.bits import count, has, lowest, nth
from ...engine.cards import ACTIONS
from ...engine.moves import legal_actions, play, reward
from ...engine.rules import Rules
from ...engine.state import OVER, Array, Seed, State, random_below
from ...engine.view import deal_unseen, hide
from ...support.arguments import as_count
from ...support.errors import KozyriError
from ...support.jit import jit
from ..base import Agent
from ..scripted import cheapest
from . import roots_of

MAX_ITERATIONS = 1_000_000
_EXPLORATION = 0.7
_HORIZON = 250  # moves; `greedy` can cycle, and a longer playout says nothing new

_NODE = np.dtype(
    [
        ("tried", np.int64),  # set: actions that have a child
        ("visits", np.float32),
        ("chances", np.float32),  # times that its action was legal when its parent was visited
        ("total", np.float32),  # of the rewards of the seat that moved here
        ("mover", np.int32),
        ("parent", np.int32),
        ("children", np.int32, ACTIONS),
    ],
    align=True,
)


class IsmctsAgent(Agent):
    """Searches a new tree for each move, with up to a million `iterations`."""

    def __init__(self, rules: Rules, seed: Seed = None, iterations: object = 1000) -> None:
        super().__init__(rules, seed)
        self.iterations = as_count("the iterations of ismcts", iterations, 1, MAX_ITERATIONS)

    @property
    def slow(self) -> bool:
        return True

    def _choose(self, observations: Array, masks: Array) -> Array:
        return self._visits(observations, masks).argmax(axis=1)  # type: ignore[no-any-return]

    def _assess_batch(self, observations: Array, masks: Array) -> tuple[Array, Array]:
        """The share of the search that each action got."""
        visits = self._visits(observations, masks)
        return visits / visits.sum(axis=1, keepdims=True), self._no_values(len(masks))

    def probabilities(self, observations: Array, masks: Array) -> Array:
        raise KozyriError(
            "the policy of ismcts cannot be read: it depends on the deals that it draws"
        )

    def _visits(self, observations: Array, masks: Array) -> Array:
        """How often the search of each game tried each action, (games, 37)."""
        visits: Array = (masks != 0).astype(np.float64)
        rows, tree = np.flatnonzero(visits.sum(axis=1) > 1), np.empty(self.iterations + 1, _NODE)
        roots = roots_of(self.rules, observations[rows], masks[rows])
        for at, row in enumerate(rows):
            states = roots[[at, at]]._states
            states["random"] = self.random.integers(2**63)
            _search(states, tree, visits[row])
        return visits


@jit
def _search(states: Array, tree: Array, visits: Array) -> None:
    """Fill `tree` (iterations + 1,), and write the visits of each root action to `visits` (37,).

    A small part of an action's mean reward is added, to break ties. `states` (2,) holds the root
    twice: one becomes the view, and the other each world in turn.
    """
    view, state, sizes = states[0], states[1], np.zeros(states[0].players, np.int64)
    unseen = hide(view, sizes)
    view.max_moves = min(view.max_moves, view.moves + _HORIZON)
    _add(tree, 0, -1, 0)
    size = 1
    for _ in range(len(tree) - 1):
        view.random = state.random
        states[1] = view
        deal_unseen(state, sizes, unseen)

        node = 0
        while state.phase != OVER:
            legal = legal_actions(state)
            if count(legal) == 1:
                play(state, lowest(legal))
                continue
            untried = legal & ~tree[node].tried
            if untried:
                action = nth(untried, random_below(state, count(untried)))
                tree[node].tried |= 1 << action
                tree[node].children[action] = size
                _add(tree, size, node, state.mover)
                size += 1
            else:
                action = _select(tree, tree[node], legal)
            node = tree[node].children[action]
            play(state, action)
            if untried:
                break

        while state.phase != OVER:
            play(state, cheapest(legal_actions(state), state.trumps[state.mover]))
        while node > 0:
            tree[node].visits += 1
            tree[node].total += reward(state, tree[node].mover)
            node = tree[node].parent

    for action in range(ACTIONS):
        visits[action] = 0
        if has(tree[0].tried, action):
            child = tree[tree[0].children[action]]
            visits[action] = child.visits + child.total / child.visits / 4


@jit
def _add(tree: Array, index: int, parent: int, mover: int) -> None:
    node = tree[index]
    node.tried = node.visits = node.total = 0
    node.chances, node.parent, node.mover = 1, parent, mover


@jit
def _select(tree: Array, node: State, legal: int) -> int:
    """UCB1, in which an action's chances to be chosen stand in for its parent's visits."""
    best, best_score = 0, -math.inf
    while legal:
        action = lowest(legal)
        legal &= legal - 1
        child = tree[node.children[action]]
        child.chances += 1
        bonus = _EXPLORATION * math.sqrt(math.log(child.chances) / child.visits)
        if child.total / child.visits + bonus > best_score:
            best, best_score = action, child.total / child.visits + bonus
    return best
