"""Ranking agents by how often they lose."""

import contextlib
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ..agents.specs import is_spec, pinned, rules_for, spec_name
from ..engine.errors import KozyriError, whole
from ..render.progress import progress_bar
from .plan import Plan
from .report import Report
from .scores import Scores
from .workers import play_in_workers

MAX_AGENTS = 100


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
    **house: Any,
) -> Report:
    """Rank agents by loss rate, best first.

    agents: specs, classes or objects with `act`; a dict gives them names.
    game, players: taken from a checkpoint if absent. House rules are keywords, or `rules`.
    vs: each agent sits alone against copies of this one. Otherwise the agents meet each other.
    series: deals are played in series of this length, in which the loser deals next.
    workers: processes to use, if all agents are given as specs. The result does not depend on it.
    keep_losses: how many lost games to keep for each agent, as `report.lost_games`.

    Ctrl-C returns a report on the deals completed so far, with `interrupted` set.
    """
    if isinstance(agents, Mapping):
        entrants = [(str(name), agent) for name, agent in agents.items()]
    else:
        listed = agents if isinstance(agents, Iterable) and not is_spec(agents) else [agents]
        entrants = [(spec_name(agent), agent) for agent in listed]
    if not 1 <= len(entrants) <= MAX_AGENTS:
        raise KozyriError(f"rank needs from 1 to {MAX_AGENTS} agents, not {len(entrants)}")
    opponent = [] if vs is None else [(spec_name(vs), vs)]
    given = [agent for _, agent in entrants + opponent]
    table = rules_for(given, game, players, {**(rules or {}), **house})

    # In order of name, so that the order of the arguments has no effect.
    names, specs = zip(*sorted(entrants, key=lambda entrant: entrant[0]), *opponent, strict=True)
    series = whole("series", series, 1)
    plan = Plan(
        table,
        [pinned(spec) for spec in specs],
        _labels(names[: len(entrants)]) + [f"{name} (vs)" for name, _ in opponent],
        versus=vs is not None,
        samples=-(-whole("deals", deals, 1, 10**9) // series),
        series=series,
        seed=whole("seed", seed),
        keep_losses=whole("keep_losses", keep_losses),
    )
    workers = whole("workers", workers, 1, 1024) if all(map(is_spec, specs)) else 1
    return Report.of(plan, names, _play(plan, workers, progress))


def _labels(names: Iterable[str]) -> list[str]:
    seen: Counter[str] = Counter()
    labels: list[str] = []
    for name in names:
        label = name
        while label in labels:
            seen[name] += 1
            label = f"{name} #{seen[name] + 1}"
        labels.append(label)
    return labels


def _play(plan: Plan, workers: int, progress: bool) -> Scores:
    agents = plan.build_agents()
    chunks = plan.chunks(agents)
    if workers > 1 and len(chunks) > 1:
        results = play_in_workers(plan, chunks, min(workers, len(chunks)))
    else:
        results = (plan.play(agents, chunk) for chunk in chunks)

    total: Scores | None = None
    try:
        with (
            contextlib.closing(results),
            progress_bar("deals", plan.samples * plan.series, enabled=progress) as show,
        ):
            for scores in results:
                total = scores if total is None else total.plus(scores, plan.keep_losses)
                show(total.samples * plan.series, "")
    except KeyboardInterrupt:
        if total is None:
            if progress:
                print("Interrupted before any deal was complete.", file=sys.stderr)
            raise
    assert total is not None
    return total
