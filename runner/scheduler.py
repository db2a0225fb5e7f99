"""Playing groups of matches in order, and deciding which games are under way.

Games begin in order, and only as many as keep the agents busy, so the first deals end first.
"""

import contextlib
import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..agents.calls import Dispatcher
from ..support.randomness import torch_threads
from .match import Match, Monitor
from .monitor import Budget, OutOfCalls

MatchGroup = Sequence[Match]  # These matches are on the same deals, and are scored together.


class CallPolicy(NamedTuple):
    """How a job wants its agents' calls to be made."""

    monitor: Callable[[Match, int], Monitor]
    width: int  # The number of games under way that keeps every agent busy.
    budget: Budget
    patience: float  # The seconds to wait, after a stop, for replies that are paid for.


class Scheduler:
    """A match is played row by row if it has an instance, or makes calls under `policy`."""

    def __init__(self, groups: Iterable[MatchGroup], policy: CallPolicy | None = None) -> None:
        self._groups, self._policy = iter(groups), policy
        self._width = policy.width if policy else 1
        self._dispatcher = Dispatcher()
        self._open: deque[MatchGroup] = deque()  # These have been dealt, and not yet handed back.
        self._unbegun: deque[tuple[Match, int | None]] = deque()  # A row of None means them all.
        self._failure: BaseException | None = None

    @property
    def whole_deals(self) -> int:
        """How many deals of the group that comes next have been played out."""
        if not self._open:
            return 0
        first = (group := self._open[0])[0]
        numbers = first.deal_numbers[first.deal_numbers < _first_open_deal(group)]
        return len(np.unique(numbers)) * first.series

    def play(self) -> Generator[MatchGroup, None, None]:
        """Each group in order, once it has been played.

        After an agent's error, Ctrl-C or the last call allowed, the group under way is cut to its
        first whole deals, and comes before the exception.
        """
        try:
            with torch_threads(1):
                yield from self._whole_groups()
        except KeyboardInterrupt as error:
            self._failure = error
        finally:
            self._stop()
        for group in self._open:
            if group[0].kept:
                yield group
        if self._failure is not None:
            raise self._failure

    def _whole_groups(self) -> Generator[MatchGroup, None, None]:
        while True:
            if self._open and _first_open_deal(self._open[0]) == math.inf:
                yield self._open.popleft()
            elif news := [match for group in self._open for match in group if match.can_play_on]:
                news[0].play_on()
            elif not self._begin_next():
                if not self._dispatcher.busy:
                    return
                self._dispatcher.wait()
            self._take_failures()

    def _begin_next(self) -> bool:
        """Begin one more game or match, if there is one, and there is room for it."""
        while not self._failure and len(self._unbegun) < self._width and self._deal_a_group():
            pass
        if not self._unbegun or not self._has_room():
            return False
        match, row = self._unbegun.popleft()
        if row is None:
            match.run()
            return True
        if row == 0:
            match.share(self._dispatcher)
        if row < match.kept and self._policy:
            match.begin(row, self._policy.monitor(match, row))
        elif row < match.kept:
            match.run_row(row)
        return True

    def _has_room(self) -> bool:
        under_way = sum(len(match.monitors) for group in self._open for match in group)
        if not under_way or not self._policy:
            return True
        # The last few begin early, or they would be played while the agents stood mostly idle.
        is_needed = under_way < self._width or len(self._unbegun) < self._width
        return is_needed and self._policy.budget.affords(under_way + 1)

    def _deal_a_group(self) -> bool:
        if (group := next(self._groups, None)) is None:
            return False
        games: list[tuple[Match, int | None]] = []
        for match in group:
            is_by_rows = match.is_serial or (self._policy and match.makes_calls)
            games += [(match, row) for row in (match.rows.tolist() if is_by_rows else [None])]
        self._open.append(group)
        # A journal tells the line-ups of one deal apart by this order, so it must never change.
        self._unbegun += sorted(games, key=lambda game: game[0].deal_numbers[game[1] or 0])
        return True

    def _take_failures(self) -> None:
        """Earlier deals go on, so that the job ends at the same deal however calls were timed."""
        for place, group in enumerate(self._open):
            if failures := [failure for match in group for failure in match.failures]:
                deal, _ = min(failures, key=lambda failure: failure[0])
                for _, error in sorted(failures, key=lambda failure: -failure[0]):
                    if not (self._failure and isinstance(error, OutOfCalls)):
                        self._failure = error
                self._cut(place, deal)
                return

    def _cut(self, place: int, deal: float) -> None:
        """Play nothing more from this deal of this open group on."""
        for number, group in enumerate(self._open):
            for match in group if number >= place else ():
                match.failures.clear()
                match.cut(deal if number == place else -math.inf)
        self._unbegun = deque((m, row) for m, row in self._unbegun if (row or 0) < m.kept)

    def _stop(self) -> None:
        ends = enumerate(map(_first_open_deal, self._open))
        if first_gap := next((end for end in ends if end[1] < math.inf), None):
            self._cut(*first_gap)
        with contextlib.suppress(KeyboardInterrupt):
            self._dispatcher.close(self._policy.patience if self._policy else 0)
        for match in (match for group in self._open for match in group):
            match.give_up()


def _first_open_deal(group: MatchGroup) -> float:
    return min(match.first_open_deal() for match in group)
