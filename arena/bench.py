"""An agent's meetings with the levels at one table, in this process or in workers.

`bench`: from an agent to its card.
"""

import contextlib
import itertools
import os
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..agents.catalogue import LEVELS
from ..agents.loading import build_agent, own_rules
from ..agents.specs import check_spec, is_spec, pinned, spec_name
from ..agents.user import calling
from ..engine.rules import Rules
from ..runner.budget import OutOfCalls
from ..runner.calls import Calls
from ..support.arguments import as_count, one_of
from ..support.errors import AgentError, KozyriError
from ..support.files import PathLike
from ..support.machine import command_line
from ..support.progress import progress_bar
from ..support.workers import in_workers
from .cast import Cast
from .meetings import Sitting, _Meeting
from .plan import PartlyPlayed
from .rank import play_plan
from .scorecard import Card
from .scores import Scores
from .suites import Suite, find_suite, rating_of

_FIRST_LEVEL, _ROUND_DEALS = 2, 8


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


def bench(
    agent: Any,
    suite: str = "standard",
    game: str | None = None,
    players: int | None = None,
    *,
    workers: int = 1,
    progress: bool = False,
    on_illegal: str = "stop",
    trust_code: bool = False,
    journal: PathLike | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    transcripts: PathLike | None = None,
) -> Card:
    """Play a suite's fixed games against the levels, and rate the agent at each table.

    suite: standard, quick, rules or llm, with or without a version, as in `quick-1`.
    game, players: only these of its tables. Those that the agent cannot play are left out.
    The other keywords are those of `rank`, and so is what Ctrl-C or an agent's error leaves.
    """
    chosen, name, spec = find_suite(suite), spec_name(agent), pinned(agent)
    workers = as_count("workers", workers, 1, 1024)
    on_illegal = one_of("on_illegal", on_illegal, ("stop", "random"))
    sittings, left_out = _seat(
        spec, chosen, chosen.tables_of(game, players), on_illegal, trust_code
    )
    options = {"suite": chosen.name, "game": game, "players": players}
    options |= {"on_illegal": on_illegal if on_illegal == "random" else None}
    command = _command(spec, options | {"trust_code": trust_code or None})
    if chosen.calls and calling(sittings[0].agent):  # asking again could pass what was planned
        max_calls = min(
            as_count("max_calls", chosen.calls if max_calls is None else max_calls), chosen.calls
        )

    def card(whole: bool) -> Card:
        return Card.of(name, command, sittings, left_out, whole, calls.refusal)

    total = len(sittings) * chosen.games * (1 if chosen.calls else len(LEVELS))
    with (
        Calls(journal, concurrency, max_calls, transcripts) as calls,
        progress_bar("games", total, enabled=progress) as bar,
    ):

        def show() -> None:
            bar(sum(s.games for s in sittings), f"{calls.spent:,} calls" if calls.spent else "")

        try:
            for sitting in sittings:
                sitting.identity = calls.identity(sitting.agent, name)
            return card(play(sittings, calls, workers if is_spec(spec) else 1, show))
        except (KeyboardInterrupt, OutOfCalls):
            if not sittings[0].scores:
                raise
            return card(False)
        except KozyriError as error:
            if not sittings[0].scores:
                raise
            partly = AgentError(str(error))
            vars(partly).update(vars(error), report=card(False))
            raise partly from error.__cause__


def _seat(
    spec: Any, suite: Suite, tables: list[Rules], on_illegal: str, trust_code: bool
) -> tuple[list[Sitting], dict[Rules, str]]:
    """The agent at each table that it can play, and why it cannot play the others."""
    if is_spec(spec):
        check_spec(spec)
    sittings, refusals = [], {}
    for rules in tables:
        try:
            agent = build_agent(spec, rules, 0, trust_code)
            sittings.append(Sitting(suite, rules, spec, agent, on_illegal, trust_code))
        except KozyriError as error:
            refusals[rules] = error
    if not sittings:
        own = own_rules(spec) or tables[0]
        at_home = (t for t in tables if (t.game, t.players) == (own.game, own.players))
        if (home := next(at_home, None)) is not None:
            raise refusals[home]
        known = "; ".join(map(str, tables))
        raise KozyriError(f"{spec_name(spec)} plays {own}, and {suite.name} has only: {known}")
    return sittings, {rules: str(error) for rules, error in refusals.items()}


def _command(spec: Any, options: dict[str, Any]) -> str:
    """What gives the same card again: a command, or a call for an agent that has no spec."""
    given = {key: value for key, value in options.items() if value is not None}
    if not is_spec(spec):
        keywords = ", ".join(f"{key}={value!r}" for key, value in given.items())
        return f"kozyri.bench({spec_name(spec)}, {keywords})"
    words = ["kozyri", "bench", os.fspath(spec)]
    for key, value in given.items():
        words += [f"--{key.replace('_', '-')}", *([] if value is True else [str(value)])]
    return command_line(words)
