"""Ranking agents by how often they lose."""

import contextlib
import functools
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..agents.loading import rules_for
from ..agents.specs import is_spec, pinned, spec_name
from ..support.counts import as_count
from ..support.errors import KozyriError, one_of
from ..support.progress import progress_bar
from ..support.workers import in_workers
from .cast import Cast
from .plan import Plan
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

    Ctrl-C returns a report on the deals completed so far, with `interrupted` set.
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

    scores = play_plan(plan, workers if all(map(is_spec, specs)) else 1, progress, so_far)
    return Report.of(plan, names, scores)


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
    plan: Plan, workers: int, progress: bool, so_far: Callable[[Scores], None] | None = None
) -> Scores:
    agents = plan.build_agents()
    size = plan.chunk_size(agents)
    starts, wanted = range(0, plan.samples, size), [plan.keep_losses] * plan.entrants
    tasks = ((range(at, min(at + size, plan.samples)), wanted.copy()) for at in starts)
    if workers > 1 and len(starts) > 1:
        cast = Cast.of(
            plan.rules, dict(enumerate(plan.specs)), dict(enumerate(agents)), plan.trust_code
        )
        work = functools.partial(_play_in_worker, plan, cast)
        results = in_workers(work, tasks, min(workers, len(starts)), cast.token)
    else:
        results = (plan.play(agents, *task) for task in tasks)

    total: Scores | None = None
    due = time.monotonic() + _INTERIM_SECONDS
    try:
        with (
            contextlib.closing(results),
            progress_bar("deals", plan.samples * plan.series, enabled=progress) as show,
        ):
            for scores in results:
                total = scores if total is None else total.plus(scores, plan.keep_losses)
                wanted[:] = [plan.keep_losses - len(g) for g in total.lost_games[: plan.entrants]]
                show(total.samples * plan.series, "")
                if is_done(plan, total):
                    break
                if so_far and (began := time.monotonic()) > due:
                    so_far(total)
                    due = began + max(_INTERIM_SECONDS, 30 * (time.monotonic() - began))
    except KeyboardInterrupt:
        if total is None:
            if progress:
                print("Interrupted before any deal was complete.", file=sys.stderr)
            raise
    assert total is not None
    return total


def _play_in_worker(plan: Plan, cast: Cast, task: tuple[range, list[int]]) -> Scores:
    return plan.play(list(cast.agents().values()), *task)
