"""Did my change help? Groups of runs meet on shared deals, and the seed is the sample."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from ..agents.specs import is_spec, pinned
from ..arena.plan import Plan
from ..arena.ranking import MAX_DEALS, distinct, play_plan
from ..support.counts import as_count
from ..support.errors import KozyriError
from ..support.files import PathLike
from .comparison import Comparison, Group, GroupGap
from .curves import curve_of
from .groups import differences, find_groups, rules_of
from .statistics import Mean, gap_interval

Places = PathLike | Iterable[PathLike]
_ENOUGH_SEEDS = 3


def compare(
    runs: Places | Mapping[str, Any],
    *,
    game: str | None = None,
    players: int | None = None,
    rules: Mapping[str, Any] | None = None,
    deals: int = 500,
    seed: int = 0,
    workers: int = 1,
    progress: bool = False,
    trust_code: bool = False,
) -> Comparison:
    """Compare groups of runs, or of any agents, by cross-play.

    runs: a sweep, run folders, or folders of them. Runs side by side whose configs differ in the
        seed alone form a group. A dict names the groups instead, and may also list any agents
        as for `rank`, one for each seed.
    game, players, rules: the table, if no run or checkpoint says which it is.
    workers: processes to use. The result does not depend on it.

    Ctrl-C returns a comparison on the deals completed so far, with `interrupted` set.
    """
    deals, seed = as_count("deals", deals, 1, MAX_DEALS), as_count("seed", seed)
    groups, warnings = find_groups(runs)
    members = [(name, member) for name, own in groups.items() for member in own]
    if len(members) < 2:
        raise KozyriError(
            f"there is only one finished run, {members[0][1].name}; compare needs two"
        )
    table = rules_of([member for _, member in members], game, players, rules)
    specs = [pinned(member.agent) for _, member in members]
    # An agent's random stream follows its label, which must not depend on where its folder is.
    labels = [f"run {number}" for number in range(len(specs))]
    plan = Plan(table, specs, labels, False, deals, 1, seed, 0, trust_code=trust_code)
    workers = as_count("workers", workers, 1, 1024)
    scores = play_plan(plan, workers if all(map(is_spec, specs)) else 1, progress)

    rates = scores.total / scores.samples
    noise = (scores.products.diagonal() / scores.samples - rates**2) / scores.samples
    keys, means, found = differences(groups), {}, []
    for name in groups:
        own = [index for index, (group, _) in enumerate(members) if group == name]
        mean = means[name] = Mean.of(rates[own], noise[own].mean())
        by_run = dict(zip(distinct(m.name for m in groups[name]), rates[own].tolist(), strict=True))
        found.append(Group(name, mean.seeds, mean.value, *mean.interval(), by_run, keys[name]))
    found.sort(key=lambda group: group.loss_rate)

    pairs, gaps = list(itertools.combinations(found, 2)), []
    for a, b in pairs:
        low, high = gap_interval(means[a.name], means[b.name], len(pairs))
        gaps.append(GroupGap(a.name, b.name, a.loss_rate - b.loss_rate, low, high, high < 0))
    if few := [group.name for group in found if group.seeds < _ENOUGH_SEEDS]:
        warnings.append(
            f"Too few seeds in {', '.join(few)}: train {_ENOUGH_SEEDS} or more for each."
        )
    if not pairs:
        warnings.append("All runs have one setting, so there is no other group to compare with.")
    if interrupted := scores.samples < deals:
        warnings.append(f"Interrupted: these results cover {scores.samples:,} of {deals:,} deals.")
    logged = {g.name: [curve_of(m.agent) for m in groups[g.name] if m.config] for g in found}
    curves = {name: own for name, own in logged.items() if own}
    return Comparison(
        tuple(found), tuple(gaps), table, scores.samples, seed, tuple(warnings), interrupted, curves
    )
