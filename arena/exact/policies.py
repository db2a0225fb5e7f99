"""Reading agents' policies as a chance for each edge of a table's graph.

An agent is asked only where it has a choice, and only where its own play can lead. A network is
asked only where its choice can matter, and once for each different input, which under most
encodings stands for many positions.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ...agents.base import Agent
from ...agents.neural import NetworkAgent
from ...agents.players import Player, seated
from ...agents.user import UserAgent
from ...engine.cards import ACTIONS
from ...engine.keys import mix
from ...engine.observation import new_buffers, observe_movers
from ...engine.rules import Rules
from ...engine.state import OVER, Array
from ...engine.turn import Turn, Turns
from ...nn.encodings import Encoding, encode_batch
from ...support.errors import KozyriError
from ...support.jit import jit
from .graph import (
    Layer,
    all_deals,
    batches,
    following,
    group,
    lay_out,
    linked,
    too_many,
    undecided,
    whole_graph,
)

# It takes observations (games, size), masks (games, 37) and a seat, and gives (games, 37).
Policy = Callable[[Array, Array, int], Array]

MAX_CHANCES = 200_000_000  # This limits positions times agents, which take about 17 bytes each.
_GLANCE, _NOISE = 16, 1e-3  # So many rows of each batch are asked again, and may differ so much.


class _Questions(NamedTuple):
    """What to ask an agent about a layer.

    Attributes:
        rows: (questions,) the states to ask about.
        cells: (edges,) the place of each edge's chance in the flat answers (questions, 37), or -1.
    """

    rows: Array
    cells: Array


def read_policies(
    rules: Rules, agents: Mapping[str, Agent], show: Callable[[int, str], None]
) -> tuple[list[Layer], Array]:
    """The layers that these named agents can reach, and each one's chances as (edges, agents).

    A network may make any move, so it gets the whole graph, which is kept for the next one. Other
    agents, and very cold networks, leave many moves out, and may fit at a far larger table.
    """
    policies = [_readable_policy(agent, name) for name, agent in agents.items()]
    encodings = [_encoding_of(agent) for agent in agents.values()]
    whole = whole_graph(rules).layers if any(encodings) else ()
    kept = [_questions_for(rules, each) if whole and each else None for each in encodings]
    states, chances = all_deals(rules), []
    layers: list[Layer] = []
    widths: list[list[int]] = [[], []]
    # For each agent, and each seat that it may hold: whether play can lead to each state.
    reached: list[Array] = [np.ones((2, len(states)), np.bool_) for _ in agents]
    while len(states):
        moves = len(layers)
        layer = whole[moves] if whole else _pruned_layer(rules, states, reached, widths)
        _check_memory(rules, whole or layers, len(agents))
        found, taken = [], {}  # Only an agent that is asked by view needs to be followed.
        for agent, (policy, own) in enumerate(zip(policies, kept, strict=True)):
            questions = own[moves] if own else _by_view(layer, reached[agent])
            found.append(_ask(rules, policy, states, layer, questions))
            if not own:
                taken[agent] = _taken(layer, reached[agent], found[agent])
        if not whole:
            needed = np.logical_or.reduce(np.concatenate([*taken.values()]))
            layer = linked(states, layer, needed)
        for agent, edges in taken.items():
            reached[agent] = np.array([np.bincount(layer.targets, each) > 0 for each in edges])
        states = following(states, layer)
        layers.append(layer)
        chances.append(np.stack(found, axis=1))
        show(moves, "")
    return layers, np.concatenate(chances)


def _taken(layer: Layer, reached: Array, chances: Array) -> Array:
    """For each seat of an agent, the edges that play can take, (2, edges)."""
    is_rivals = layer.movers[layer.parents] != np.c_[:2]
    taken: Array = reached.take(layer.parents, axis=1) & (is_rivals | (chances > 0))
    return taken


def _pruned_layer(
    rules: Rules, states: Array, reached: list[Array], widths: list[list[int]]
) -> Layer:
    """A layer with edges only where some agent has `reached`. It adds to each seat's widths."""
    wanted = np.any(reached, axis=0) & (states["phase"] != OVER)
    for seat in range(2):
        widths[seat].append(int(wanted[seat].sum()))
        if refusal := too_many(rules, widths[seat]):
            raise KozyriError(refusal)
    return lay_out(states, wanted.any(axis=0))


def _check_memory(rules: Rules, layers: Sequence[Layer], agents: int) -> None:
    if agents * sum(len(layer.movers) for layer in layers) > MAX_CHANCES:
        raise KozyriError(
            f"a mixture of {agents} is too large for an exact best response at {rules}: the limit "
            f"is {MAX_CHANCES:,} positions over all members; try fewer, or a lower max_moves"
        )


def _encoding_of(agent: Agent) -> Encoding | None:
    """That of a plain network. Any other agent may tell apart what an encoding does not."""
    inner = agent.inner if isinstance(agent, UserAgent) else agent
    return inner.network.architecture.encoding if type(inner) is NetworkAgent else None


@functools.lru_cache(maxsize=4)
def _questions_for(rules: Rules, encoding: Encoding) -> list[_Questions]:
    """What to ask any network with this encoding, in each layer of the table's whole graph."""
    states, layers, found = all_deals(rules), whole_graph(rules).layers, []
    for layer, first, second in zip(
        layers, undecided(layers, 0), undecided(layers, 1), strict=True
    ):
        rows = np.flatnonzero((layer.degrees > 1) & np.where(layer.movers == 0, second, first))
        found.append(_by_input(rules, encoding, states, layer, rows))
        states = following(states, layer)
    return found


def _by_view(layer: Layer, reached: Array) -> _Questions:
    """One question for each view of a mover, in the states that are `reached` (2, states)."""
    rows = np.flatnonzero((layer.degrees > 1) & np.where(layer.movers == 0, *reached))
    movers = layer.movers[rows]
    firsts, groups = group(2 * layer.views[movers, rows].astype(np.int64) + movers)
    edges, owners = _edges_of(layer, rows)
    cells = np.full(len(layer.parents), -1, np.int32)
    cells[edges] = groups[owners] * ACTIONS + layer.actions[edges]
    return _Questions(rows[firsts], cells)


def _by_input(
    rules: Rules, encoding: Encoding, states: Array, layer: Layer, rows: Array
) -> _Questions:
    """One question for each different input among these states. An edge is answered by its slot."""
    keys = np.empty(len(rows), np.int64)
    actions, slots = np.empty((2, len(rows), ACTIONS), np.int8)
    for part in batches(len(rows)):
        view = encode_batch(encoding, rules, *_observed(rules, states, rows[part]))
        traits = view.traits.reshape(len(view.traits), -1).view(np.int32)
        keys[part] = _row_keys(np.hstack([view.inputs.view(np.int32), traits, view.legal]))
        actions[part] = view.actions
        np.put_along_axis(slots[part], view.actions, np.arange(ACTIONS, dtype=np.int8), axis=1)
    firsts, groups = group(keys)
    edges, owners = _edges_of(layer, rows)
    questions, slot = groups[owners], slots[owners, layer.actions[edges]]
    cells = np.full(len(layer.parents), -1, np.int32)
    cells[edges] = questions * ACTIONS + actions[firsts[questions], slot]
    return _Questions(rows[firsts], cells)


def _edges_of(layer: Layer, rows: Array) -> tuple[Array, Array]:
    """The edges of these states, and for each the place of its state in `rows`."""
    places = np.full(len(layer.movers), -1)
    places[rows] = np.arange(len(rows))
    edges = np.flatnonzero(places[layer.parents] >= 0)
    return edges, places[layer.parents[edges]]


def _ask(rules: Rules, policy: Policy, states: Array, layer: Layer, questions: _Questions) -> Array:
    """The chance of each edge, (edges,). Those of a state that is not asked about are equal."""
    rows, cells = questions
    answers = np.ones((len(rows) + 1, ACTIONS), np.float32)  # The cell -1 is in the spare row.
    for seat in range(2):
        own = np.flatnonzero(layer.movers[rows] == seat)
        for part in (own[each] for each in batches(len(own))):
            answers[part] = policy(*_observed(rules, states, rows[part]), seat)
    chances = answers.take(cells)
    chances /= np.bincount(layer.parents, chances)[layer.parents]
    return chances


def _observed(rules: Rules, states: Array, rows: Array) -> tuple[Array, Array]:
    observations, masks = new_buffers(rules, len(rows))
    observe_movers(states, rows, observations, masks)
    return observations, masks


@jit
def _row_keys(words: Array) -> Array:
    """A key for each row of an int32 matrix."""
    keys = np.empty(len(words), np.int64)
    for row in range(len(words)):
        key = 0
        for column in range(words.shape[1]):
            key += mix(column, words[row, column])
        keys[row] = key
    return keys


def is_steady(agent: NetworkAgent) -> bool:
    """Whether it answers alike twice. It is strict, since an untrained network's noise is faint."""
    seen = _observed(agent.rules, all_deals(agent.rules), np.zeros(_GLANCE, np.int64))
    return np.allclose(agent.probabilities(*seen), agent.probabilities(*seen), 0, 1e-6)


def _readable_policy(agent: Agent, name: str) -> Policy:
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
