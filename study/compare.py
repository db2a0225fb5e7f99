"""Did my change help? Groups of runs meet on shared deals, and the seed is the sample."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from ..agents.loading import rules_for
from ..agents.neural import NetworkAgent
from ..arena.plan import Plan
from ..arena.rank import MAX_DEALS, distinct
from ..arena.results import MANY_UNFINISHED, unfinished_warning
from ..arena.scores import Scores
from ..engine.state import Array
from ..runner.job import Entrant, Job
from ..runner.runner import MAX_SERIES
from ..support.arguments import as_count
from ..support.errors import KozyriError
from ..support.files import PathLike
from ..support.plain import as_plain
from ..support.warning import listening
from .comparison import Comparison, Group, GroupGap, Mean, curve_of, deal_noise, gap_interval
from .groups import Groups, differences, find_groups, seeds_of, shared_agents

Places = PathLike | Iterable[PathLike]
_ENOUGH_SEEDS = 3


@listening()
def compare(
    runs: Places | Mapping[str, Any],
    *,
    game: str | None = None,
    players: int | None = None,
    rules: Mapping[str, Any] | None = None,
    deals: int = 500,
    series: int | None = None,
    seed: int = 0,
    workers: int = 1,
    progress: bool = False,
    trust_code: bool = False,
    **house: Any,
) -> Comparison:
    """Compare groups of runs, or of any agents, by cross-play.

    Ctrl-C returns a comparison on the deals that are complete, with `interrupted` set. The other
    arguments are those of `rank`.

    Args:
        runs: A sweep, run folders, or folders of them, up to 300 runs. Finished runs that lie side
            by side and differ only in their seed form a group. A dict names the groups instead,
            and may list any agents, one for each seed. Copies of one agent count as one seed.
        game: With `players` and `rules`, the table. What is not named is the runs' own.
        deals: How many all the runs meet on.
        series: The length of the series in which they meet. By default it is the one that they
            were all trained in, or else 1.
    """
    deals, seed = as_count("deals", deals, 1, MAX_DEALS), as_count("seed", seed)
    series = None if series is None else as_count("series", series, 1, MAX_SERIES)
    groups, warnings = find_groups(runs)
    members = [member for own in groups.values() for member in own]
    if len(members) < 2:
        raise KozyriError(f"there is only one finished run, {members[0].name}; compare needs two")
    specs = [member.spec for member in members]
    table = rules_for(specs, game, players, as_plain({**(rules or {}), **house}))
    job = Job(workers, progress, trust_code)
    entrants = [job.enter(member.spec, table) for member in members]
    # An agent's random stream follows its label, which must not depend on where its folder is.
    labels = [f"run {number}" for number in range(len(members))]
    identities = [*map(job.identify, entrants, labels)]
    series = series or _own_series(entrants, warnings)
    samples, scores = -(-deals // series), None
    plan = Plan(table, entrants, labels, samples, seed, series=series)
    with job, job.playing("deals", samples * series):
        for total in plan.totals(job):
            scores = total
    if scores is None:
        return job.finish(None)
    return job.finish(_comparison(groups, plan, identities, scores, warnings))


def _own_series(entrants: list[Entrant], warnings: list[str]) -> int:
    """The length that the networks were trained in. A champion has no say, as for the table."""
    agents = (entrant.agent for entrant in entrants)
    trained = (a for a in agents if isinstance(a, NetworkAgent) and not a.bundled)
    lengths = {agent.network.architecture.series for agent in trained}
    if len(lengths) > 1:
        warnings.append(
            "The runs were trained in series of different lengths, and meet in single games. "
            "Give --series (in Python, series=) to compare them in series."
        )
    return lengths.pop() if len(lengths) == 1 else 1


def _comparison(
    groups: Groups, plan: Plan, identities: list[str], scores: Scores, warnings: list[str]
) -> Comparison:
    """The plan's agents are the groups' members, in order."""
    owners = [name for name, own in groups.items() for _ in own]
    keys, means, found, stalled = differences(groups), {}, [], []
    for name, own in groups.items():
        places = [place for place, owner in enumerate(owners) if owner == name]
        known, names = [identities[place] for place in places], distinct(m.name for m in own)
        seeds = seeds_of(own, known)
        rates, noise = _rates(scores, places)
        mean = means[name] = Mean.of([rates[seed].mean() for seed in seeds], noise.mean())
        by_run = dict(zip(names, rates.tolist(), strict=True))
        files = {n: m.spec.exact for n, m in zip(names, own, strict=True) if m.run}
        about = keys[name], dict(zip(names, known, strict=True)), files
        found.append(Group(name, mean.seeds, mean.value, *mean.interval(), by_run, *about))
        warnings += [
            f"In {name}, {', '.join(names[at] for at in seed)} count as one seed: they are the "
            "same agent, or come from the same run or seed."
            for seed in seeds
            if len(seed) > 1
        ]
        if (scores.unfinished[places] > MANY_UNFINISHED * scores.seat_games[places].sum(1)).any():
            stalled.append(name)
    found.sort(key=lambda group: group.loss_rate)

    pairs, gaps = list(itertools.combinations(found, 2)), []
    for a, b in pairs:
        low, high = gap_interval(means[a.name], means[b.name], len(pairs))
        gaps.append(GroupGap(a.name, b.name, a.loss_rate - b.loss_rate, low, high, high < 0))
    warnings += shared_agents({group.name: [*group.identities.values()] for group in found})
    if stalled:
        warnings.append(unfinished_warning(stalled))
    if few := [group.name for group in found if group.seeds < _ENOUGH_SEEDS]:
        warnings.append(
            f"Too few seeds in {', '.join(few)}: train {_ENOUGH_SEEDS} or more for each."
        )
    if not pairs:
        warnings.append("All runs have one setting, so there is no other group to compare with.")
    if interrupted := scores.samples < plan.samples:
        warnings.append(plan.interruption(scores))
    logged = {g.name: [curve_of(m.run.folder) for m in groups[g.name] if m.run] for g in found}
    curves = {name: own for name, own in logged.items() if own}
    return Comparison(
        tuple(found),
        tuple(gaps),
        plan.rules,
        scores.samples * plan.series,
        plan.series,
        plan.seed,
        tuple(warnings),
        interrupted,
        curves,
    )


def _rates(scores: Scores, places: list[int]) -> tuple[Array, Array]:
    """The loss rates of these agents, and the variance that the deals give each."""
    total, squares = scores.total[places], scores.products.diagonal()[places]
    return total / scores.samples, deal_noise(scores.samples, total, squares)
