"""How many more calls a command may make."""

import math

from ..support.errors import KozyriError

_CALLS_IN_A_GAME = 50  # a guess, until some games have ended


class OutOfCalls(KozyriError):  # noqa: N818
    """The job has made all the calls that it was allowed."""


class Budget:
    def __init__(self, limit: int | None, journalled: bool) -> None:
        self.limit, self.spent, self._journalled = limit, 0, journalled
        self.refusal: OutOfCalls | None = None
        self._games, self._calls = 1, _CALLS_IN_A_GAME

    @property
    def left(self) -> float:
        return math.inf if self.limit is None else self.limit - self.spent

    def spend(self, calls: int = 1) -> bool:
        """False, and nothing is spent, if fewer are left."""
        allowed = calls <= self.left
        self.spent += calls * allowed
        return allowed

    def refuse(self) -> OutOfCalls:
        then = (
            "Run the same command again to go on."
            if self._journalled
            else "With a journal, a later command could go on from here."
        )
        self.refusal = OutOfCalls(f"All {self.limit:,} calls of max_calls are spent. {then}")
        return self.refusal

    def note_game(self, calls: int) -> None:
        self._games, self._calls = self._games + 1, self._calls + calls

    def affords(self, games: int) -> bool:
        """Whether so many games can probably be finished. Half a game is of no use."""
        return games * self._calls / self._games <= self.left
