"""An agent's meetings with the levels at one table, in this process or in workers."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...agents.base import Agent
from ...agents.catalogue import LEVELS
from ...agents.loading import build_agent
from ...engine.rules import Rules
from ...engine.state import derive_seed
from ...runner import Calls, Usage
from ...support.errors import KozyriError
from ...support.workers import in_workers
from ..cast import Cast
from ..plan import PartlyPlayed, Plan
from ..ranking import play_plan
from ..scores import Scores
from .scale import Sums, rating_of
from .suites import Suite

_LABELS = "the agent", "the level"  # they seed the agents, so a name must not be in them
_FIRST_LEVEL, _ROUND_DEALS = 2, 8


@dataclass(frozen=True)
class _Meeting(Plan):
    """A ranking of one agent against one level, for agents that are built already."""

    level: int = 0
    agents: Sequence[Agent] = ()

    def build_agents(self) -> list[Agent]:
        return list(self.agents)


@dataclass
class Sitting:
    """One agent at one table of a suite, with its scores so far against each level."""

    suite: Suite
    rules: Rules
    spec: Any
    agent: Agent
    on_illegal: str = "stop"
    trust_code: bool = False
    identity: str = ""
    scores: dict[int, Scores] = field(default_factory=dict)

    def meeting(self, level: int, games: int, number: int = 0) -> _Meeting:
        seed = derive_seed(self.suite.seed, self.suite.tables.index(self.rules), level, number)
        deals = games // self.rules.players
        return _Meeting(
            self.rules, _LABELS, _LABELS, True, deals, 1, seed, 0, self.on_illegal, level=level
        )

    def add(self, level: int, scores: Scores) -> None:
        self.scores[level] = self.scores[level].plus(scores, 0) if level in self.scores else scores

    @property
    def sums(self) -> dict[int, Sums]:
        return {n: Sums(s.samples, *s.blame[:, 0]) for n, s in sorted(self.scores.items())}

    @property
    def games(self) -> int:
        return sum(scores.samples for scores in self.scores.values()) * self.rules.players

    @property
    def usage(self) -> Usage:
        return functools.reduce(
            Usage.plus, (Usage.of(s.usage[0]) for s in self.scores.values()), Usage()
        )


def play(sittings: Sequence[Sitting], calls: Calls, workers: int, show: Callable[[], None]) -> bool:
    """Fill in the scores, which keep what was done if this raises. Returns whether all was."""
    if workers > 1 and not sittings[0].suite.calls and not calls.in_use([sittings[0].agent]):
        results = _in_workers(sittings, workers)
    else:
        results = _here(sittings, calls)
    with contextlib.closing(results):
        for sitting, meeting, scores in results:
            sitting.add(meeting.level, scores)
            show()
            if scores.samples < meeting.samples:
                return False
    return True


_Results = Generator[tuple[Sitting, _Meeting, Scores], None, None]


def _here(sittings: Sequence[Sitting], calls: Calls) -> _Results:
    for sitting in sittings:
        for meeting in _adaptive(sitting, calls) if sitting.suite.calls else _fixed(sitting):
            rival = build_agent(f"level:{meeting.level}", sitting.rules, 0)
            try:
                scores = play_plan(
                    replace(meeting, agents=(sitting.agent, rival)), 1, False, None, calls
                )
            except PartlyPlayed as error:
                sitting.add(meeting.level, error.scores)
                raise
            yield sitting, meeting, scores


def _fixed(sitting: Sitting) -> Iterator[_Meeting]:
    return (sitting.meeting(n, sitting.suite.games) for n in range(1, len(LEVELS) + 1))


def _adaptive(sitting: Sitting, calls: Calls) -> Iterator[_Meeting]:
    """Short rounds, each against the level nearest the rating so far, where a game says most.

    A round is no longer than the calls that are left would pay for at the worst. That goes by the
    scores, which count answers from a journal too, so that a resumed card is the same.
    """
    suite, rules, level = sitting.suite, sitting.rules, _FIRST_LEVEL
    allowed, dearest = (suite.calls or 0) - calls.spent, rules.players * rules.max_moves
    for number in itertools.count():
        deals = min(_ROUND_DEALS, (allowed - sitting.usage.calls) // dearest)
        if deals < 1 or sitting.games >= suite.games:
            return
        yield sitting.meeting(level, deals * rules.players, number)
        level = min(max(round(rating_of(rules, sitting.sums).rating), 1), len(LEVELS))


def _in_workers(sittings: Sequence[Sitting], workers: int) -> _Results:
    levels: Mapping[int, Any] = dict(enumerate(LEVELS, 1))
    casts = [Cast.of(s.rules, {0: s.spec, **levels}, {0: s.agent}, s.trust_code) for s in sittings]
    jobs = [(s, m, cast) for s, cast in zip(sittings, casts, strict=True) for m in _fixed(s)]
    results = in_workers(_play_in_worker, (job[1:] for job in jobs), workers, casts[0].token)
    with contextlib.closing(results):
        for (sitting, meeting, _), result in zip(jobs, results, strict=True):
            if isinstance(result, KozyriError):
                raise result
            yield sitting, meeting, result


def _play_in_worker(task: tuple[_Meeting, Cast]) -> Scores | KozyriError:
    """An error is returned, so that it waits for the meetings before it."""
    meeting, agents = task[0], task[1].agents()
    try:
        return play_plan(replace(meeting, agents=(agents[0], agents[meeting.level])), 1, False)
    except KozyriError as error:
        return error
