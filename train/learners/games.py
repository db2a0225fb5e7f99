"""A learner's games: what their movers see, as tensors, and playing them on."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...agents.encodings import Encoded, blank_encoded, encode_batch
from ...agents.modules import Network, Outputs
from ...agents.networks import ILLEGAL, sample_slots
from ...engine.bits import count
from ...engine.cards import ACTIONS, CARDS
from ...engine.legality import checked_actions, legal_sets
from ...engine.state import Array
from ...runner import Practice
from ...support.errors import KozyriError, whole
from ...support.jit import jit
from .batch import Batch
from .credit import Played

Actor = Callable[[Batch], Outputs]
Columns = dict[str, Array]
_NEXT_DRAWS = 6


class Games:
    """Each game waits for a decision of the learner, and is dealt again when it ends.

    The pool's opponents move by themselves, and so do forced moves under `skip_forced`.
    """

    def __init__(
        self,
        practice: Practice,
        network: Network,
        device: torch.device,
        random: np.random.Generator,
    ) -> None:
        self._practice, self._device, self._random = practice, device, random
        self._encoding, self._players = network.architecture.encoding, network.players
        self._memory = np.zeros((len(self), self._players, network.memory_size), np.float32)
        self._deals = np.zeros(len(self), np.int64)  # the deal that each memory belongs to
        self._spare: list[Columns] = []

    def __len__(self) -> int:
        return len(self._practice.rows)

    def observe(self, games: Any = None) -> Batch:
        """A row for each of these games, by number, or for all."""
        rows = self._rows(games)
        self._look(rows, columns := self._blank(len(rows)))
        return Batch(**self._tensors(columns))

    def sample(self, log_probabilities: Tensor) -> Tensor:
        """A column of each row, drawn by these (rows, 37) log-probabilities."""
        logs = _checked(log_probabilities, len(log_probabilities), ACTIONS)
        slots = sample_slots(logs, logs > ILLEGAL / 2, self._random.random(len(logs)))
        return torch.from_numpy(slots).to(self._device)

    def step(self, actions: Tensor, games: Any = None) -> tuple[Tensor, Tensor]:
        """Play an action, by its number and not its slot, in each of these games or in all.

        Returns their rewards (games, players) by seat number, and which of them have ended.
        """
        practice, rows = self._practice, self._rows(games)
        states, given = practice.states[rows], torch.as_tensor(actions).cpu().numpy()
        practice.step(checked_actions(states, legal_sets(states), given), rows)
        rewards, done = (torch.from_numpy(a[rows]) for a in (practice.rewards, practice.done))
        return rewards.to(self._device), done.to(self._device)

    @torch.no_grad()
    def play(self, actor: Actor, steps: int, random: np.random.Generator | None = None) -> Played:
        """Make `steps` decisions in every game, by a network or any function that answers like one.

        Games carry on from one call to the next. Another thread needs a `random` of its own.
        """
        practice, rows, random = self._practice, self._practice.rows, random or self._random
        columns, size = self._workspace(whole("steps", steps, 1) + 1), len(self)
        for step in range(steps + 1):  # the extra step is where the batch stops
            now = {
                name: column[step * size : (step + 1) * size] for name, column in columns.items()
            }
            seen = {name: column for name, column in now.items() if name not in _RESULTS}
            self._look(rows, seen)
            logs, values, memory = self._ask(actor, Batch(**self._tensors(seen)), check=not step)
            if step == steps:
                break
            slots = sample_slots(logs, now["legal"], random.random(size))
            now["log_probabilities"][:], now["values"][:], now["slots"][:] = logs, values, slots
            if self._memory.size:
                self._memory[rows, now["seats"][:, 0]] = memory
            practice.step(now["actions"][rows, slots])
            now["rewards"][:] = practice.rewards[rows[:, None], now["seats"]]
            now["done"][:] = practice.done

        beyond = np.empty_like(values)
        beyond[rows[:, None], now["seats"]] = values
        kept = {name: column[: steps * size] for name, column in columns.items()}
        self._recycle(columns, kept)
        return Played(**self._tensors(kept), beyond=beyond)

    def _carried(self) -> Columns:
        """What lasts from one batch to the next. A resume writes into these."""
        return {"memory": self._memory, "memory_deals": self._deals}

    def _ask(self, actor: Actor, seen: Batch, check: bool) -> list[Array]:
        outputs = actor(seen)
        if not isinstance(outputs, Outputs):
            raise KozyriError("an actor returns a network's outputs, or outputs._replace(...)")
        widths = ACTIONS, self._players, self._memory.shape[2]
        found = [_checked(part, len(seen), n) for part, n in zip(outputs, widths, strict=False)]
        if check and (((outputs[0].exp() * seen.legal).sum(dim=1) - 1).abs() > 0.01).any():
            raise KozyriError("an actor's probabilities must sum to 1 over the legal slots")
        return found

    def _look(self, rows: Array, out: Columns) -> None:
        practice, view = self._practice, Encoded(*(out[name] for name in Encoded._fields))
        encode_batch(self._encoding, practice.rules, *practice.observe(rows), view)
        notes = out["secrets"], out["hand_sizes"], out["sequences"]
        _describe(practice.states, practice.deals, rows, view.actions, view.seats, *notes)
        if self._memory.size:
            self._memory[self._deals != practice.deals] = 0
            out["memory"][:] = self._memory[rows, view.seats[:, 0]]
        self._deals[:] = practice.deals

    def _blank(self, rows: int) -> Columns:
        return blank_encoded(self._encoding, self._players, rows)._asdict() | {
            "secrets": np.empty((rows, self._players * CARDS), np.float32),
            "hand_sizes": np.empty((rows, self._players), np.int64),
            "sequences": np.empty(rows, np.int64),
            "memory": np.empty((rows, self._memory.shape[2]), np.float32),
        }

    def _workspace(self, steps: int) -> Columns:
        rows = steps * len(self)
        if self._spare and len((spare := self._spare.pop())["slots"]) == rows:
            return spare
        widths = {"actions": (ACTIONS,), "seats": (self._players,), "": ()}
        results = {
            name: np.empty((rows, *widths[of]), kind) for name, (of, kind) in _RESULTS.items()
        }
        return self._blank(rows) | results

    def _recycle(self, columns: Columns, handed_out: Columns) -> None:
        """Fresh memory is slow to touch, so a batch's is used again once nobody holds any of it."""
        held, spare = set(handed_out), self._spare

        def release(name: str) -> None:
            held.remove(name)
            if not held:
                spare.append(columns)

        for name, view in handed_out.items():
            weakref.finalize(view, release, name)

    def _tensors(self, columns: Columns) -> dict[str, Tensor]:
        tensors = {name: torch.from_numpy(column) for name, column in columns.items()}
        if self._device.type == "cpu":
            return tensors
        return {name: tensor.to(self._device) for name, tensor in tensors.items()}

    def _rows(self, games: Any) -> Array:
        if games is None:
            return self._practice.rows
        rows: Array = self._practice.rows[torch.as_tensor(games).cpu().numpy()]
        if rows.ndim != 1 or len(np.unique(rows)) < len(rows):
            raise KozyriError("games must be a list of numbers of games, each at most once")
        return rows


# The columns that `play` adds to those of `observe`: what each has a value for, and its type.
_RESULTS = {
    "slots": ("", np.int64),
    "log_probabilities": ("actions", np.float32),
    "values": ("seats", np.float32),
    "rewards": ("seats", np.float32),
    "done": ("", np.bool_),
}


def _checked(tensor: Tensor, *shape: int) -> Array:
    if tensor.shape != shape:
        raise KozyriError(f"a tensor of the shape {shape} was needed, not {tuple(tensor.shape)}")
    return tensor.detach().float().cpu().contiguous().numpy()


@jit
def _describe(
    states: Array,
    deals: Array,
    rows: Array,
    actions: Array,
    seats: Array,
    secrets: Array,
    hand_sizes: Array,
    sequences: Array,
) -> None:
    """Count `seats` from seat 0 in place of the mover, and write what the encoding does not hold.

    The secrets are the next cards of the stock, as 1 / depth, and then each rival's hand.
    """
    for at, row in enumerate(rows):
        state, slots, planes = states[row], actions[at], secrets[at]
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
        sequences[at] = (deals[row] * state.players + state.mover) * len(states) + row
