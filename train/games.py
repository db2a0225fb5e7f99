"""A learner's games: what their movers see, as tensors, and playing them on."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..engine.bits import count
from ..engine.cards import ACTIONS, CARDS
from ..engine.legality import checked_actions, legal_sets
from ..engine.state import Array
from ..linalg.rows import clear
from ..nn.compiled import ILLEGAL, CompiledNetwork, log_policy, sample_slots
from ..nn.encodings import Encoded, blank_encoded, encode_batch
from ..nn.encodings.tokens import recent_moves
from ..nn.network import Network, Outputs
from ..runner.practice import Practice
from ..support.arguments import whole
from ..support.errors import KozyriError
from ..support.jit import jit
from ..support.recycling import Recycler
from .rollout import Batch, Rollout

Actor = Callable[[Batch], Outputs]
ValueFunction = Callable[[Batch, Outputs], Tensor]
Columns = dict[str, Array]
_NEXT_DRAWS = 6
_CRITIC_ROWS = 2048  # at a time
_RESULTS = "log_probabilities", "values", "features", "slots", "rewards", "done"  # of `play`


class Games:
    """A learner's games. Each waits for its next decision, and is dealt again when it ends.

    The pool's opponents move by themselves, and so do forced moves under `skip_forced`. The games
    are first dealt after the learner's `setup`. `play` makes a whole batch, and `observe`, `sample`
    and `step` serve a loop of your own.
    """

    def __init__(
        self,
        practice: Practice,
        tables: Array,
        network: Network,
        device: torch.device,
        random: np.random.Generator,
    ) -> None:
        self._practice, self._device, self._random = practice, device, random
        self._tables = tables  # (games,): the number of each game's table
        self._architecture, self._players = network.architecture, network.players
        self._feature_size, self._history_size = network.feature_size, network.history_size
        if self._history_size:
            practice.log_in_full()
        self._memory = np.zeros((len(self), self._players, network.memory_size), np.float32)
        self._deals = np.zeros(len(self), np.int64)  # the first deal of each memory's series
        self._is_stepped = False  # whether moves were made that the memories have missed
        self._spare: dict[int, tuple[list[str], Recycler]] = {}  # by the number of rows

    def __len__(self) -> int:
        return len(self._practice.rows)

    def observe(self, games: Any = None) -> Batch:
        """What the movers see: the columns of a batch down to `sequences`.

        Only `play` advances a recurrent network's memory, so after `step` it has no `memory`.

        Args:
            games: The numbers of some games, by default all.
        """
        rows = self._rows(games)
        self._look(rows, columns := self._blank(len(rows)))
        if self._memory.size and self._is_stepped:
            del columns["memory"]
        return self._batch(columns)

    def sample(self, log_probabilities: Tensor) -> Tensor:
        """(rows,): a slot for each row, drawn by its (rows, 37) log-probabilities."""
        logs = _checked(log_probabilities, len(log_probabilities), ACTIONS)
        slots = sample_slots(logs, logs > ILLEGAL / 2, self._random.random(len(logs)))
        return torch.from_numpy(slots).to(self._device)

    def step(self, actions: Tensor, games: Any = None) -> tuple[Tensor, Tensor]:
        """Play one action in each of some games.

        Args:
            actions: (games,), by action number and not by slot: `batch.actions[row, slot]`.
            games: The numbers of those games, by default all.

        Returns:
            Their (games, players) rewards by seat number, and (games,) whether each has ended.
            With `series`, each game is paid as it ends, and only the last one counts as an end.
        """
        practice, rows = self._practice, self._rows(games)
        self._play(torch.as_tensor(actions).cpu().numpy(), rows)
        self._is_stepped = True
        rewards, done = (torch.from_numpy(a[rows]) for a in (practice.rewards, practice.done))
        return rewards.to(self._device), done.to(self._device)

    @torch.no_grad()
    def play(self, actor: Actor, steps: int, critic: ValueFunction | None = None) -> Rollout:
        """Make `steps` decisions in every game. The games carry on from one call to the next.

        Args:
            actor: A network, or a function that takes a batch and returns a network's outputs.
                To explore, for example, return `outputs._replace(log_probabilities=mine)`.
            steps: The decisions in each game.
            critic: `critic(batch, outputs)` gives the batch's values, in place of the actor's.

        Returns:
            A batch of `steps` times `len(games)` rows.
        """
        practice, rows, random = self._practice, self._rows(None), self._random
        size, ask = len(self), self._asking(actor)
        columns = self._workspace((whole("steps", steps, 1) + 1) * size)
        for step in range(steps + 1):  # The extra step only values where the batch stops.
            now = {
                name: column[step * size : (step + 1) * size] for name, column in columns.items()
            }
            self._look(rows, now)
            logs, now["values"][:], memory, features = ask(now)
            now["log_probabilities"][:] = logs
            if critic is not None:
                now["features"][:] = features[:, : self._feature_size]
            if step < steps:
                slots = now["slots"][:] = sample_slots(logs, now["legal"], random.random(size))
                if self._memory.size:
                    self._memory[rows, now["seats"][:, 0]] = memory
                self._play(now["actions"][rows, slots], rows)
                now["rewards"][:] = practice.rewards[rows[:, None], now["seats"]]
                now["done"][:] = practice.done
        if critic is not None:
            self._revalue(critic, columns)

        beyond = np.empty_like(now["values"])
        beyond[rows[:, None], now["seats"]] = now["values"]
        kept = {name: column[:-size] for name, column in columns.items() if name != "features"}
        return Rollout(**self._tensors(kept), beyond=beyond)

    def _play(self, actions: Array, rows: Array) -> None:
        """Check the actions even in `play`, since an actor may write into what it is shown."""
        practice = self._practice
        states = practice.states if rows is practice.rows else practice.states[rows]
        practice.step(checked_actions(states, legal_sets(states), actions), rows)

    def _asking(self, actor: Actor) -> Callable[[Columns], Sequence[Array]]:
        """A function from one step's columns to the actor's outputs, as arrays."""
        alone = self._device.type == "cpu" and torch.get_num_threads() == 1
        fits = isinstance(actor, Network) and actor.architecture == self._architecture
        quick: Any = actor.for_play() if alone and fits and not self._memory.size else None  # type: ignore[attr-defined]

        def compiled(seen: Columns) -> Sequence[Array]:
            logits, *rest = quick.evaluate(seen["inputs"], seen["memory"], seen["traits"])
            width = ACTIONS + quick.weighs_traits
            return log_policy(logits, seen["traits"], seen["legal"], width, 1.0), *rest

        def through_torch(seen: Columns) -> Sequence[Array]:
            outputs = actor(self._batch(seen))
            if not isinstance(outputs, Outputs):
                raise KozyriError("an actor returns a network's outputs, or outputs._replace(...)")
            widths = ACTIONS, self._players, self._memory.shape[2], outputs.features.shape[1]
            found = [_checked(part, len(self), n) for part, n in zip(outputs, widths, strict=True)]
            if (abs((np.exp(found[0]) * seen["legal"]).sum(axis=1) - 1) > 0.01).any():
                raise KozyriError("an actor's probabilities must sum to 1 over the legal slots")
            return found

        return compiled if isinstance(quick, CompiledNetwork) else through_torch

    def _revalue(self, critic: ValueFunction, columns: Columns) -> None:
        """Replace the values by the critic's, in large pieces, on which torch is quicker."""
        for first in range(0, len(columns["values"]), _CRITIC_ROWS):
            part = {name: column[first : first + _CRITIC_ROWS] for name, column in columns.items()}
            outputs = Outputs(**self._tensors({name: part[name] for name in Outputs._fields}))
            part["values"][:] = _checked(critic(self._batch(part), outputs), *part["values"].shape)

    def _batch(self, columns: Columns) -> Batch:
        """What the movers see, and no more."""
        return Batch(**self._tensors({n: c for n, c in columns.items() if n not in _RESULTS}))

    def _carried(self) -> Columns:
        """The arrays that last from one batch to the next. A resume writes into them."""
        return {"memory": self._memory, "memory_deals": self._deals}

    def _look(self, rows: Array, out: Columns) -> None:
        """Write what the movers of these games see into `out`."""
        practice, view = self._practice, Encoded(*(out[name] for name in Encoded._fields))
        blanks = None
        if self._tables[-1]:  # The games are at more than one table.
            blanks = practice.blanks[slice(None) if rows is practice.rows else rows]
            blanks.flags.writeable = False
        seen = practice.observe(rows)
        encode_batch(self._architecture.encoding, practice.rules, *seen, view, blanks)
        out["table"][:], out["players"][:] = self._tables[rows], practice.blanks["players"][rows]
        notes = out["secrets"], out["hand_sizes"], out["sequences"]
        first_deals = practice.first_deals
        _describe(practice.states, first_deals, rows, view.actions, view.seats, *notes)
        if size := self._history_size:
            moves = practice.states["moves"][rows].astype(np.int64)
            history = recent_moves(practice.log, rows, moves, view.actions, view.seats, size)
            out["history"][:] = history
        if self._memory.size:
            self._memory[self._deals != first_deals] = 0
            out["memory"][:] = self._memory[rows, view.seats[:, 0]]
        self._deals[:] = first_deals
        if practice.series > 1:
            out["games_left"][:] = practice.series - 1 - practice.seating["games_played"][rows]

    def _blank(self, rows: int) -> Columns:
        columns = blank_encoded(self._architecture.encoding, self._players, rows)._asdict()
        if self._history_size:
            columns["history"] = np.empty((rows, self._history_size, 3), np.int64)
        if self._practice.series > 1:
            columns["games_left"] = np.empty(rows, np.int64)
        return columns | {
            "secrets": np.empty((rows, self._players * CARDS), np.float32),
            "hand_sizes": np.empty((rows, self._players), np.int64),
            "table": np.empty(rows, np.int64),
            "players": np.empty(rows, np.int64),
            "sequences": np.empty(rows, np.int64),
            "memory": np.empty((rows, self._memory.shape[2]), np.float32),
        }

    def _workspace(self, rows: int) -> Columns:
        """Columns for a batch. Fresh memory is slow, so each is reused once nobody holds it."""
        if rows not in self._spare:
            blank = self._blank_batch(rows)
            self._spare = {rows: (list(blank), Recycler(blank.values()))}
        names, arrays = self._spare[rows]
        return dict(zip(names, arrays.take(), strict=True))

    def _blank_batch(self, rows: int) -> Columns:
        return self._blank(rows) | {
            "log_probabilities": np.empty((rows, ACTIONS), np.float32),
            "values": np.empty((rows, self._players), np.float32),
            "features": np.empty((rows, self._feature_size), np.float32),
            "slots": np.empty(rows, np.int64),
            "rewards": np.empty((rows, self._players), np.float32),
            "done": np.empty(rows, np.bool_),
        }

    def _tensors(self, columns: Columns) -> dict[str, Tensor]:
        tensors = {name: torch.from_numpy(column) for name, column in columns.items()}
        if self._device.type == "cpu":
            return tensors
        return {name: tensor.to(self._device) for name, tensor in tensors.items()}

    def _rows(self, games: Any) -> Array:
        if not self._practice.deals.all():
            raise KozyriError("the games are dealt after setup; begin to play them in learn")
        if games is None:
            return self._practice.rows
        rows: Array = self._practice.rows[torch.as_tensor(games).cpu().numpy()]
        if rows.ndim != 1 or np.bincount(rows).max(initial=0) > 1:
            raise KozyriError("games must be a list of numbers of games, each at most once")
        return rows


def _checked(tensor: Tensor, *shape: int) -> Array:
    if tensor.shape != shape:
        raise KozyriError(f"a tensor of the shape {shape} was needed, not {tuple(tensor.shape)}")
    return np.ascontiguousarray(tensor.float().numpy(force=True))


@jit
def _describe(
    states: Array,
    first_deals: Array,
    rows: Array,
    actions: Array,
    seats: Array,
    secrets: Array,
    hand_sizes: Array,
    sequences: Array,
) -> None:
    """Write the columns that the encoding lacks, for the games in `rows`. `Batch` has the shapes.

    `seats` arrives counted from the mover, and is turned into seat numbers.
    """
    for at, row in enumerate(rows):
        state, slots, planes = states[row], actions[at], secrets[at]
        clear(planes)
        clear(hand_sizes[at])
        for place in range(state.players):
            seat = seats[at, place] = (seats[at, place] + state.mover) % state.players
            hand = state.hands[seat] if place else 0
            hand_sizes[at, place] = count(state.hands[seat])
            for slot in range(CARDS):
                planes[place * CARDS + slot] = (hand >> slots[slot]) & 1
        for depth in range(min(state.stock_size, _NEXT_DRAWS)):
            card = state.stock[state.stock_size - 1 - depth]
            for slot in range(CARDS):
                planes[slot] += np.float32(1 / (depth + 1)) * (slots[slot] == card)
        sequences[at] = (first_deals[row] * state.players + state.mover) * len(states) + row
