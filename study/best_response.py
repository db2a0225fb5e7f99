"""A true best response at a small table of two, over the responder's information states.

What the responder knows is a *belief*: the states that fit what it has seen, each weighed by the
chance that the target would have played as it did. Beliefs are listed a move at a time, equal ones
are merged, and they are then valued from the ends back.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ..agents.base import Agent
from ..agents.players import Player, seated
from ..agents.user import UserAgent
from ..engine.bits import count, lowest
from ..engine.cards import ACTIONS
from ..engine.deal import deal_exact
from ..engine.keys import mix, state_keys, view_keys
from ..engine.moves import blame, legal_actions, play
from ..engine.observation import new_buffers, observe_movers
from ..engine.rules import Rules
from ..engine.state import OVER, Array, new_states
from ..engine.turn import Turn, Turns
from ..support.errors import KozyriError
from ..support.jit import jit
from ..support.progress import progress_bar

# It takes observations (games, size), masks (games, 37) and a seat, and gives (games, 37).
Policy = Callable[[Array, Array, int], Array]

MAX_DEALS = 50_000
MAX_WIDTH = 1_500_000  # This limits the positions after the same number of moves.
MAX_POSITIONS = 20_000_000  # This limits them all, for one seat.
_SETTLED = 24  # After so many moves, the number of positions is taken to stay as it is.
_BATCH = 4096
_GLANCE, _NOISE = 16, 1e-3  # So many rows of each batch are asked again, and may differ so much.
_SMALLER = "use --method search, or try --rule ranks=2 --rule hand_size=2 --rule max_moves=16"


def readable_policy(agent: Agent, name: str) -> Policy:
    """The agent's own probabilities. One that has none must always make the same choice."""
    if agent.needs_turns and hasattr(agent, "network"):
        _refuse_the_past()
    player = seated(agent)
    if isinstance(player, Player):
        player.watch()

    def policy(observations: Array, masks: Array, seat: int) -> Array:
        if (own := agent.probabilities(observations, masks)) is not None:
            again: Any = agent.probabilities(observations[:_GLANCE], masks[:_GLANCE])
            if not np.allclose(own[:_GLANCE], again, atol=_NOISE):
                raise KozyriError(
                    f"the policy of {name} cannot be read: its probabilities are noisy; use "
                    "--method train"
                )
            return own
        memories = _refuse_the_past, _refuse_the_past
        turns = _Snapshots(agent.rules, observations, masks, lambda _: (seat, b""), *memories)
        first = player._answer(turns)
        if isinstance(agent, UserAgent) and isinstance(player, Player) and player.changed():
            # What it keeps may be a count or a cache. If so, fresh copies give the same answers.
            second = agent.answer_by(lambda _: seated(agent), turns)
        else:
            second = player._answer(turns)
        if (first != second).any():
            raise KozyriError(
                f"the policy of {name} cannot be read: it chooses at random or by notes on "
                "self, and has no method probabilities(observations, masks)"
            )
        return np.eye(ACTIONS)[first]

    return policy


def _refuse_the_past(*_: Any) -> NoReturn:
    raise KozyriError(
        "a policy that uses a memory, the history or the text cannot be read, because the method "
        "exact merges the games that reach one position; use --method train"
    )


class _Snapshot(Turn):
    """A turn with no past."""

    def __getattribute__(self, name: str) -> Any:
        if name in ("history", "faced", "text", "memory", "series_memory"):
            _refuse_the_past()
        return super().__getattribute__(name)


class _Snapshots(Turns):
    def __iter__(self) -> Iterator[Turn]:
        for observation, mask in zip(self.observations, self.masks, strict=True):
            yield _Snapshot(self.rules, self.seat_and_log(0)[0], observation, mask, b"", {}, {})


class Beliefs(NamedTuple):
    """Three arrays of (states,): each state, its belief, and its weight within that belief."""

    states: Array
    owners: Array
    weights: Array


class Ply(NamedTuple):
    """What follows from the beliefs after so many moves.

    A *choice* is a belief and an action. A *sight* is what the responder may see after a choice.

    Attributes:
        responds: (beliefs,) whether the responder is to move.
        choices: (choices,) the belief of each.
        blames: (choices,) the blame from the games that each ends.
        sources: (sights,) the choice that leads to each.
        chances: (sights,) the chance of each, after its choice.
        targets: (sights,) the belief of the next ply that each leads to.
    """

    responds: Array
    choices: Array
    blames: Array
    sources: Array
    chances: Array
    targets: Array


def best_response(rules: Rules, policy: Policy, progress: bool = False) -> tuple[float, int]:
    """The best response's blame, as the mean over both seats, and the positions that it took."""
    deals, blames, positions = _all_deals(rules), [], 0
    with progress_bar("moves", 2 * rules.max_moves, enabled=progress) as show:
        for seat in range(2):
            start = np.zeros(len(deals), np.int64), np.full(len(deals), 1 / len(deals))
            beliefs, _, chances, targets = _observe(deals, *start, seat)
            plies: list[Ply] = []
            total = 0
            while width := len(beliefs.states):
                left = rules.max_moves - len(plies) if len(plies) >= _SETTLED else 1
                if width > MAX_WIDTH or total + width * left > MAX_POSITIONS:
                    raise KozyriError(
                        f"{rules} is too large for the method exact: it has {width:,} positions "
                        f"after {len(plies)} moves, and the limits are {MAX_WIDTH:,} at a time "
                        f"and {MAX_POSITIONS:,} in all; {_SMALLER}"
                    )
                ply, beliefs = _expand(rules, policy, beliefs, seat)
                plies.append(ply)
                total += width
                show(seat * rules.max_moves + len(plies), "")
            blames.append(chances @ _values(plies)[targets])
            positions += total
    return float(np.mean(blames)), positions


def _all_deals(rules: Rules) -> Array:
    """Each deal once, without regard to the order within a hand."""
    if rules.players != 2:
        raise KozyriError(f"the method exact needs two players, not {rules.players}")
    cards = set(rules.cards)
    size = rules.hand_size or len(cards) // 2
    if (number := math.factorial(len(cards)) // math.factorial(size) ** 2) > MAX_DEALS:
        raise KozyriError(
            f"{rules} is too large for the method exact: it has {number:.2g} deals, and the limit "
            f"is {MAX_DEALS:,}; {_SMALLER}"
        )
    decks = [
        [*itertools.chain(*zip(first, second, strict=True)), *rest]
        for first in itertools.combinations(sorted(cards), size)
        for second in itertools.combinations(sorted(cards - {*first}), size)
        for rest in itertools.permutations(sorted(cards - {*first, *second}))
    ]
    states = new_states(rules, len(decks), 0)
    deal_exact(states, np.array(decks, np.int8))
    return states


def _expand(rules: Rules, policy: Policy, beliefs: Beliefs, seat: int) -> tuple[Ply, Beliefs]:
    states, owners, weights = beliefs
    responding = states["mover"] == seat
    parents, actions = _legal_pairs(states)
    chances = np.ones(len(parents))
    theirs, known = _read(rules, policy, states, seat)
    asked = ~responding[parents]
    chances[asked] = theirs[known[parents[asked]], actions[asked]]
    possible = chances > 0
    parents, actions, chances = parents[possible], actions[possible], chances[possible]

    # Indexing would copy the states field by field, and `take` copies them whole.
    children, chances = states.take(parents), chances * weights[parents]
    blames = _play(children, actions, seat)
    first, choice = _group(owners[parents] * ACTIONS + actions)
    going = children["phase"] != OVER
    after, *edges = _observe(children.compress(going), choice[going], chances[going], seat)
    responds = np.bincount(owners, responding) > 0
    return Ply(
        responds, owners[parents[first]], np.bincount(choice, chances * blames), *edges
    ), after


def _read(rules: Rules, policy: Policy, states: Array, seat: int) -> tuple[Array, Array]:
    """The policy in each different observation of the target, and which one each state has."""
    rows = np.flatnonzero(states["mover"] != seat)
    known = np.zeros(len(states), np.int64)
    first, known[rows] = _group(view_keys(states.take(rows), 1 - seat))
    probabilities = np.empty((len(first), ACTIONS))
    for start in range(0, len(first), _BATCH):
        picked = rows[first[start : start + _BATCH]]
        observations, masks = new_buffers(rules, len(picked))
        observe_movers(states, picked, observations, masks)
        probabilities[start : start + _BATCH] = policy(observations, masks, 1 - seat) * masks
    return probabilities / probabilities.sum(axis=1, keepdims=True), known


def _observe(
    states: Array, choice: Array, chances: Array, seat: int
) -> tuple[Beliefs, Array, Array, Array]:
    """Sort states by their choice and by what the responder sees in them, into merged beliefs.

    Also gives, for each such sight, its choice, its chance and its belief.
    """
    keys = state_keys(states)
    first, sight = _group(_mixed(view_keys(states, seat), choice))
    totals = np.bincount(sight, chances, len(first))
    kept, same = _group(_mixed(keys, sight))  # two deals may lead to one state
    sight = sight[kept]
    weights = np.bincount(same, chances, len(kept)) / totals[sight]

    contents = np.zeros(len(first), np.int64)
    np.add.at(contents, sight, _mixed(keys[kept], np.round(weights * 2**36).astype(np.int64)))
    examples, belief = _group(contents)
    mine = examples[belief[sight]] == sight
    beliefs = Beliefs(states.take(kept[mine]), belief[sight[mine]], weights[mine])
    return beliefs, choice[first], totals, belief


def _group(keys: Array) -> tuple[Array, Array]:
    """One row for each different key, and the group of each row."""
    return np.unique(keys, return_index=True, return_inverse=True)[1:]


def _values(plies: list[Ply]) -> Array:
    """The responder's blame in each belief of the first ply."""
    values: Array = np.zeros(0)
    for ply in reversed(plies):
        later = ply.chances * values[ply.targets]
        blames = ply.blames + np.bincount(ply.sources, later, len(ply.choices))
        least = np.full(len(ply.responds), np.inf)
        np.minimum.at(least, ply.choices, blames)
        values = np.where(ply.responds, least, np.bincount(ply.choices, blames))
    return values


@jit
def _legal_pairs(states: Array) -> tuple[Array, Array]:
    rows, actions = [], []
    for row in range(len(states)):
        legal = legal_actions(states[row])
        while legal:
            rows.append(row)
            actions.append(lowest(legal))
            legal &= legal - 1
    return np.array(rows), np.array(actions)


@jit
def _play(states: Array, actions: Array, seat: int) -> Array:
    """The seat's blame in each game that its action settles, and 0 in the others."""
    blames = np.zeros(len(states))
    for row in range(len(states)):
        state = states[row]
        play(state, actions[row])
        blames[row] = blame(state, seat)
        # To go out takes a move for each card of one hand, and of the stock.
        fewest = min(count(state.hands[0]), count(state.hands[1])) + state.stock_size
        if state.phase != OVER and state.moves + fewest > state.max_moves:
            state.phase, blames[row] = OVER, 0.5
    return blames


@jit
def _mixed(keys: Array, values: Array) -> Array:
    mixed = np.empty_like(keys)
    for row in range(len(keys)):
        mixed[row] = mix(keys[row], values[row])
    return mixed
