"""`batch_env`: a `GameBatch` whose finished games are dealt again, in one compiled call."""

import itertools
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ..engine.batch import GameBatch
from ..engine.legality import from_slots
from ..engine.observation import check_version, new_buffers
from ..engine.rules import Rules
from ..engine.state import Array, new_states
from ..nn.encodings import Encoded, Encoding, as_encoding, blank_encoded, encode_batch
from ..support.arguments import as_count
from ..support.errors import KozyriError
from ..support.recycling import Recycler
from .spaces import checked_size

_SHARE = 2000  # rows that a thread takes at a time, so that a slow core holds up little


class Step(NamedTuple):
    """One row for each game, as its seat to move sees it.

    The arrays are yours, to keep or to change.

    Attributes:
        observation: (games, size) float32.
        action_mask: (games, 37) int8.
        seat: (games,) int64: the seat to move.
        rewards: (games, players) float32: by seat where a game has just ended, and otherwise 0.
        done: (games,) bool: where a game has just ended. The first three fields then show the
            next deal.
    """

    observation: Array
    action_mask: Array
    seat: Array
    rewards: Array
    done: Array


def batch_env(
    game: str,
    players: int | None = None,
    *,
    num_envs: int = 1024,
    seed: int | None = None,
    threads: int = 1,
    version: int = 0,
    encoding: str = "raw",
    **rules: Any,
) -> "BatchEnv":
    """Many games that each make one move in a single call. The caller plays all seats.

    With the same seed and actions, a row plays the same games whatever `num_envs` and `threads`
    are.

    Args:
        game: `kryt` or `svoi`.
        players: 2 to 11 in `kryt`, where the default is 2. 2 to 4 in `svoi`, where it is 4.
        num_envs: The number of games. A batch that would not fit in memory is refused.
        seed: Fixes all the deals.
        threads: How many threads share the work of a step.
        version: The version of the environment. There is only 0, which will stay the default.
        encoding: Under any but `raw`, observations are a network's inputs, as from `encode`, and
            masks and actions are in the encoding's order.
        **rules: House rules.
    """
    check_version(version)
    table, inputs = Rules.of(game, players, **rules), as_encoding(encoding)
    games = checked_size(num_envs, table.players, copies=2 if inputs == "raw" else 7)
    return BatchEnv(table, games, seed, as_count("threads", threads, 1, 1024), inputs)


class BatchEnv:
    """The environment that `batch_env` returns. A finished game is dealt again at once.

    Attributes:
        rules: The table: `game`, `players`, and the house rules as the dict `house`.
        num_envs: The number of games.
    """

    def __init__(
        self,
        rules: Rules,
        num_envs: int,
        seed: int | None,
        threads: int,
        encoding: Encoding = "raw",
    ) -> None:
        self.rules, self.num_envs, self._encoding = rules, num_envs, encoding
        self._games = GameBatch(rules, new_states(rules, num_envs, seed))
        blank = Step(
            *new_buffers(rules, num_envs),
            seat=np.zeros(num_envs, np.int64),
            rewards=np.zeros((num_envs, rules.players), np.float32),
            done=np.zeros(num_envs, np.bool_),
        )
        self._view: Encoded | None = None  # the latest step, under an encoding
        if encoding == "raw":
            self._arrays = Recycler(blank)
        else:
            view = blank_encoded(encoding, rules.players, num_envs)
            self._raw, self._actions = blank[:2], view.actions  # out of the caller's reach
            self._arrays = Recycler([*blank[2:], view.inputs, view.traits, view.seats, view.legal])
        self._threads = min(threads, num_envs)
        shares = self._threads * max(1, num_envs // (self._threads * _SHARE))
        edges = np.linspace(0, num_envs, shares + 1).astype(int).tolist()
        self._shares = list(itertools.pairwise(edges))
        self._helpers: dict[int, ThreadPoolExecutor] = {}  # by process: a fork has no threads
        self._started = False

    @property
    def encoded(self) -> Encoded | None:
        """The latest step as `encode` gives it, traits included, or None under `raw`."""
        if self._view is None:
            return None
        return Encoded(*(a[...] for a in self._view))._replace(actions=self._actions.copy())

    def reset(self, seed: int | None = None) -> Step:
        """Deal every game, from a new `seed` if one is given."""
        if seed is not None:
            self._games = GameBatch(self.rules, new_states(self.rules, self.num_envs, seed))
        self._started = True
        return self._advance(np.zeros(0, np.int64))

    def step(self, actions: Any) -> Step:
        """Play `actions` (games,), and deal again where a game ends.

        Raises:
            IllegalActionError: An action is illegal. The message names its row, and no game
                changes.
        """
        if not self._started:
            raise KozyriError("there are no games yet; call reset() first")
        if self._encoding != "raw":
            actions = from_slots(actions, self._actions)
        return self._advance(self._games._checked(actions))

    def _advance(self, actions: Array) -> Step:
        """Play checked actions. With none, deal every game."""
        self._view = None  # so that its arrays are free again
        arrays = self._arrays.take()
        if self._encoding == "raw":
            self._play_all(actions, arrays)
            return Step._make(arrays)
        *ending, inputs, traits, seats, legal = arrays
        self._view = Encoded(inputs, traits, self._actions, seats, legal)
        self._play_all(actions, [*self._raw, *ending])
        return Step(inputs[...], legal.view(np.int8), *ending)

    def _play(self, shares: Iterable[tuple[int, int]], actions: Array, out: list[Array]) -> None:
        """Play these shares of the rows, and write the fields of a raw `Step` to `out`."""
        for start, stop in shares:
            self._games._step_and_deal(actions, start, stop, out)
            if self._view:
                seen, masks = (array[start:stop] for array in out[:2])
                view = Encoded(*(array[start:stop] for array in self._view))
                encode_batch(self._encoding, self.rules, seen, masks, view)

    def _play_all(self, actions: Array, out: list[Array]) -> None:
        """Threads claim shares of the rows until none is left. Compiled code releases the GIL."""
        if self._threads == 1:
            self._play(self._shares, actions, out)
            return
        if (process := os.getpid()) not in self._helpers:
            self._helpers = {process: ThreadPoolExecutor(self._threads - 1)}
        pool, work = self._helpers[process], (iter(self._shares), actions, out)
        others = [pool.submit(self._play, *work) for _ in range(self._threads - 1)]
        self._play(*work)
        for other in others:
            other.result()

    def close(self) -> None:
        """Stop the helper threads."""
        if helpers := self._helpers.pop(os.getpid(), None):
            helpers.shutdown()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_helpers": {}}
