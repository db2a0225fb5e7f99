"""Ranking agents by how often they lose."""

import contextlib
import functools
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..agents.base import Agent
from ..agents.loading import rules_for
from ..agents.specs import is_spec, pinned, spec_name
from ..runner.budget import OutOfCalls
from ..runner.calls import Calls
from ..support.arguments import as_count, one_of
from ..support.errors import KozyriError
from ..support.files import PathLike
from ..support.progress import progress_bar
from ..support.workers import in_workers
from .cast import Cast
from .plan import PartlyPlayed, Plan
from .report import Report
from .results import is_done
from .scores import Scores

MAX_AGENTS, MAX_DEALS, MAX_SERIES = 100, 10**9, 10**6
_INTERIM_SECONDS = 15.0


def rank(
    agents: Iterable[Any] | Mapping[str, Any],
    game: str | None = None,
    players: int | None = None,
    *,
    vs: Any = None,
    deals: int = 1000,
    seed: int = 0,
    rules: Mapping[str, Any] | None = None,
    series: int = 1,
    workers: int = 1,
    keep_losses: int = 0,
    progress: bool = False,
    on_illegal: str = "stop",
    trust_code: bool = False,
    interim: Callable[[Report], object] | None = None,
    until_distinct: bool = False,
    journal: PathLike | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    transcripts: PathLike | None = None,
    **house: Any,
) -> Report:
    """Rank agents by loss rate, best first.

    agents: specs, classes or objects with `move` or `act`; a dict gives them names.
    game, players: taken from a checkpoint if absent. House rules are keywords, or `rules`.
    vs: each agent sits alone against copies of this one. Otherwise the agents meet each other.
    series: deals are played in series of this length, in which the loser deals next.
    workers: processes to use, if all agents are given as specs. The result does not depend on it.
    keep_losses: how many lost games to keep for each agent, as `report.lost_games`.
    on_illegal: `random` replaces an illegal move by a random one, and counts it.
    trust_code: run the class that a checkpoint of a user's network names.
    interim: called now and then with a report on the deals completed so far.
    until_distinct: stop once all neighbours are told apart; `deals` is then the budget.
    journal: a file that keeps the answers of users' agents and language models, to go on from.
    concurrency: how many of an agent's calls may run at once, in place of what it declares.
    max_calls: stop after so many calls to those agents, with `out_of_calls` set.
    transcripts: a folder for each of their games as text, with what a model was asked and said.

    Ctrl-C returns a report on the deals completed so far, with `interrupted` set. After an agent's
    error, such a report is the `report` of the `AgentError`.
    """
    entrants = named(agents)
    if not 1 <= len(entrants) <= MAX_AGENTS:
        raise KozyriError(f"rank needs from 1 to {MAX_AGENTS} agents, not {len(entrants)}")
    if until_distinct and len(entrants) < 2:
        raise KozyriError("until_distinct needs two agents or more to tell apart")
    opponent = [] if vs is None else [(spec_name(vs), vs)]
    given = [agent for _, agent in entrants + opponent]
    table = rules_for(given, game, players, {**(rules or {}), **house})

    # In order of name, so that the order of the arguments has no effect.
    names, specs = zip(*sorted(entrants, key=lambda entrant: entrant[0]), *opponent, strict=True)
    series = as_count("series", series, 1, MAX_SERIES)
    plan = Plan(
        table,
        [pinned(spec) for spec in specs],
        distinct(names[: len(entrants)]) + [f"{name} (vs)" for name, _ in opponent],
        versus=vs is not None,
        samples=-(-as_count("deals", deals, 1, MAX_DEALS) // series),
        series=series,
        seed=as_count("seed", seed),
        keep_losses=as_count("keep_losses", keep_losses),
        on_illegal=one_of("on_illegal", on_illegal, ("stop", "random")),
        trust_code=trust_code,
        until_distinct=until_distinct,
    )
    workers = as_count("workers", workers, 1, 1024)

    def so_far(scores: Scores) -> None:
        if interim is not None:
            interim(Report.of(plan, names, scores))

    workers = workers if all(map(is_spec, specs)) else 1
    with Calls(journal, concurrency, max_calls, transcripts) as calls:
        try:
            scores = play_plan(plan, workers, progress, so_far, calls)
        except PartlyPlayed as error:
            error.report = Report.of(plan, names, error.scores)
            raise
    return Report.of(plan, names, scores, calls.refusal)


def named(agents: Iterable[Any] | Mapping[str, Any]) -> list[tuple[str, Any]]:
    """Each agent with its name, from one agent, several, or a dict."""
    if isinstance(agents, Mapping):
        return [(str(name), agent) for name, agent in agents.items()]
    listed = agents if isinstance(agents, Iterable) and not is_spec(agents) else [agents]
    return [(spec_name(agent), agent) for agent in listed]


def distinct(names: Iterable[str]) -> list[str]:
    seen: Counter[str] = Counter()
    labels: list[str] = []
    for name in names:
        label = name
        while label in labels:
            seen[name] += 1
            label = f"{name} #{seen[name] + 1}"
        labels.append(label)
    return labels


def play_plan(
    plan: Plan,
    workers: int,
    progress: bool,
    so_far: Callable[[Scores], None] | None = None,
    calls: Calls | None = None,
) -> Scores:
    """Fewer samples than planned after Ctrl-C, or when `calls` allows no more."""
    agents, wanted = plan.build_agents(), [plan.keep_losses] * plan.entrants
    calls, size = calls or Calls(), plan.chunk_size(agents)
    starts = range(0, plan.samples, size)
    tasks = ((range(at, min(at + size, plan.samples)), wanted.copy()) for at in starts)
    total: Scores | None = None
    due = time.monotonic() + _INTERIM_SECONDS

    def add(scores: Scores) -> Scores:
        return scores if total is None else total.plus(scores, plan.keep_losses)

    def report(more: int = 0) -> None:
        done = more + (total.samples * plan.series if total else 0)
        show(done, f"{calls.spent:,} calls" if calls.spent else "")

    if calls.in_use(agents):
        batches = calls.play(agents, (plan.matches(agents, *task) for task in tasks), report)
        results = _scored(plan, batches)
    elif workers > 1 and len(starts) > 1:
        results = _in_workers(plan, agents, tasks, min(workers, len(starts)))
    else:
        results = (plan.play(agents, *task) for task in tasks)
    try:
        with (
            contextlib.closing(results),
            progress_bar("deals", plan.samples * plan.series, enabled=progress) as show,
        ):
            for scores in results:
                total = add(scores)
                wanted[:] = [plan.keep_losses - len(g) for g in total.lost_games[: plan.entrants]]
                report()
                if not total.samples % size and is_done(plan, total):  # never within a chunk
                    break
                if so_far and (began := time.monotonic()) > due:
                    so_far(total)
                    due = began + max(_INTERIM_SECONDS, 30 * (time.monotonic() - began))
    except KeyboardInterrupt:
        if total is None:
            if progress:
                print("Interrupted before any deal was complete.", file=sys.stderr)
            raise
    except OutOfCalls as error:
        if total is None:
            raise OutOfCalls(f"No deal is complete yet. {error}") from None
    except KozyriError as error:
        total = add(error.scores) if isinstance(error, PartlyPlayed) else total
        if total is None:
            raise
        raise PartlyPlayed.after(error, total) from error.__cause__
    assert total is not None
    return total


def _scored(plan: Plan, batches: Generator[Any, None, None]) -> Generator[Scores, None, None]:
    with contextlib.closing(batches):
        yield from map(plan.scores, batches)


def _in_workers(
    plan: Plan, agents: Sequence[Agent], tasks: Iterator[Any], workers: int
) -> Generator[Scores, None, None]:
    specs, built = dict(enumerate(plan.specs)), dict(enumerate(agents))
    cast = Cast.of(plan.rules, specs, built, plan.trust_code)
    work = functools.partial(_play_in_worker, plan, cast)
    with contextlib.closing(in_workers(work, tasks, workers, cast.token)) as results:
        for result in results:
            if isinstance(result, KozyriError):
                raise result
            yield result


def _play_in_worker(plan: Plan, cast: Cast, task: tuple[range, list[int]]) -> Scores | KozyriError:
    """An error is returned, so that it waits for the chunks before it."""
    try:
        return plan.play(list(cast.agents().values()), *task)
    except KozyriError as error:
        return error
