"""Finding the runs and agents to compare, and sorting them into groups.

Which members of a group are samples of their own. A copy of a seed is no further seed.
"""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.loading import own_rules, rules_for
from ..agents.specs import check_spec, is_spec, saved_path, spec_name
from ..engine.rules import Rules
from ..nn.checkpoint import Checkpoint
from ..support.errors import KozyriError
from ..support.plain import as_plain
from ..train.config.resolve import CONFIG_FILE
from ..train.config.schema import Config
from ..train.run import RUN_FILE, Run
from ..train.setting import Setting

MAX_RUNS = 300
_DEPTH = 3  # of folders, below one that is named


class Member(NamedTuple):
    """One seed: a run with its config, or any other agent."""

    name: str
    agent: Any
    config: Config | None = None
    setting: Setting | None = None


Groups = dict[str, list[Member]]


def find_groups(places: Any) -> tuple[Groups, list[str]]:
    """The groups of finished runs by name, and warnings about those that are amiss."""
    named = isinstance(places, Mapping)
    given = places if named else {"": places}
    found = {str(name): _members_in(own, any_agent=named) for name, own in given.items()}
    if (total := sum(map(len, found.values()))) > MAX_RUNS:
        raise KozyriError(f"there are {total:,} runs to compare, and the limit is {MAX_RUNS}")
    groups: Groups = {}
    warnings = []
    for name, listed in found.items():
        members = []
        for member in listed:
            if not isinstance(run := member.agent, Run):
                members.append(member)
            elif run.moves >= (config := run.config).total_moves:
                members.append(member._replace(config=config, setting=Setting.of_run(run)))
            else:
                warnings.append(f"{run} is not finished, and is left out.")
        if members and named:
            groups[name] = members
            if mixed := dict.fromkeys(key for m in members for key in _unlike(m, members)):
                warnings.append(
                    f"The runs of {name} are not seeds of one setting: they differ in "
                    f"{', '.join(mixed)}."
                )
        elif members:
            groups |= _by_setting(members, warnings)
        elif named and not listed:
            raise KozyriError(f"the group {name} is empty")
    if not groups:
        raise KozyriError("no run is finished yet, so there is nothing to compare")
    return groups, warnings


def rules_of(
    members: list[Member], game: str | None, players: int | None, house: Mapping[str, Any] | None
) -> Rules:
    """The table that is named, else that of the runs, else of the first agent that has one."""
    runs = [member for member in members if member.config]
    if runs and players is None and house is None:
        shared = _shared_table(runs)
        if game is None or Rules.of(game).game == shared.game:
            return shared
    agents = [member.agent for member in (*runs, *members)]
    table = rules_for(agents, game, players, as_plain(house or {}))
    own = filter(None, map(own_rules, agents))
    same = (each for each in own if (each.game, each.players) == (table.game, table.players))
    return next(same, table) if house is None else table


def _shared_table(runs: list[Member]) -> Rules:
    """The first that one of them trained on, and that all were made for."""
    saved = [Checkpoint.load(run.agent.checkpoints[-1]) for run in runs]
    for table in dict.fromkeys(t for run in runs if run.config for t in run.config.mixture):
        if all(each.home_for(table) == table for each in saved):
            return table
    first = saved[0].rules
    other = next(at for at, each in enumerate(saved) if each.home_for(first) != first)
    raise KozyriError(
        f"{runs[0].name} plays {first} and {runs[other].name} plays {saved[other].rules}; only "
        "runs of one table can meet, unless you name the table with --players or --rule"
    )


def differences(groups: Groups) -> dict[str, dict[str, Any]]:
    """For each group, the keys in which some groups of runs differ. Each section has its own."""
    keys = {name: found for name, own in groups.items() if (found := _shared_keys(own))}
    sections = {name: m.config.section for name, own in groups.items() for m in own if m.config}

    def varies(key: str) -> bool:
        section = key.partition(".")[0]
        values = [
            own.get(key)
            for name, own in keys.items()
            if section not in sections.values() or sections[name] == section
        ]
        return any(value != values[0] for value in values)

    varied = [key for key in dict.fromkeys(k for own in keys.values() for k in own) if varies(key)]
    # Where only some groups have a class of the user's, the key that names it says so already.
    settings = {n: m.setting for n, own in groups.items() for m in own if m.setting}
    for name, setting in settings.items():
        for other in settings.values():
            if (unlike := setting.differences(other)) and set(unlike) <= setting.sources.keys():
                varied += [source for source in unlike if source not in varied]
        keys[name] |= setting.sources
    return {name: {key: keys.get(name, {}).get(key) for key in varied} for name in groups}


def _shared_keys(members: list[Member]) -> dict[str, Any]:
    each = [member.setting.keys for member in members if member.setting]
    return {
        key: value if all(other.get(key) == value for other in each) else "mixed"
        for keys in each
        for key, value in keys.items()
    }


def _unlike(member: Member, others: list[Member]) -> list[str]:
    """What a run differs in from the runs among the others."""
    settings = (other.setting for other in others if other.setting)
    found = (member.setting.differences(each) for each in settings if member.setting)
    return list(dict.fromkeys(itertools.chain(*found)))


def _members_in(places: Any, any_agent: bool) -> list[Member]:
    """A folder stands for the runs in it, and each run counts once."""
    listed = places if isinstance(places, Iterable) and not is_spec(places) else [places]
    members: dict[object, Member] = {}
    for number, place in enumerate(listed):
        saved = saved_path(place)
        if any_agent and not (saved and saved.is_dir()):
            if is_spec(place):
                check_spec(place)
            members[number] = Member(spec_name(place), place)
        else:
            members |= {run.path.resolve(): Member(str(run), run) for run in _runs_in(place)}
    return list(members.values())


def _runs_in(place: Any) -> list[Run]:
    advice = "compare takes runs, or folders of them; other agents go in a dict of named groups"
    if not is_spec(place):
        raise KozyriError(f"{spec_name(place)} is no folder; {advice}")
    path = Path(place).expanduser()
    files = (file for depth in range(_DEPTH + 1) for file in path.glob("*/" * depth + RUN_FILE))
    folders = sorted(file.parent for file in files if file.with_name(CONFIG_FILE).exists())
    if not folders:
        cause = "holds no run folder" if path.exists() else "does not exist"
        raise KozyriError(f"{path} {cause}; {advice}")
    return [Run(folder) for folder in folders]


def _by_setting(members: list[Member], warnings: list[str]) -> Groups:
    """Runs side by side with one setting are a group, unless they share a seed."""
    sorted_out: list[list[Member]] = []
    for member in members:
        beside = [own for own in sorted_out if own[0].agent.path.parent == member.agent.path.parent]
        found = [_unlike(member, own) for own in beside]
        if [] in found:
            beside[found.index([])].append(member)
            continue
        sorted_out.append([member])
        warnings += [
            f"{member.name} has the config of {own[0].name}, but {' and '.join(sources)} changed "
            "between them, so they are not pooled."
            for own, sources in zip(beside, found, strict=True)
            if member.setting and set(sources) <= member.setting.sources.keys()
        ]
    parents = [own[0].agent.path.parent for own in sorted_out]
    groups: dict[Path, list[Member]] = {}
    for parent, own in zip(parents, sorted_out, strict=True):
        if len({member.config and member.config.seed for member in own}) < len(own):
            groups |= {member.agent.path: [member] for member in own}
        else:
            whole = parents.count(parent) == 1 and (
                len(own) > 1 or own[0].agent.path.name.startswith("seed-")
            )
            groups[parent if whole else own[0].agent.path] = own
    places = [place.absolute() for place in groups]
    short = len({place.name for place in places}) == len(places)
    return {
        p.name if short else str(place): own
        for p, (place, own) in zip(places, groups.items(), strict=True)
    }


def seeds_of(members: Sequence[Member], identities: Sequence[str]) -> list[list[int]]:
    """The members by their places, with those together that count as one seed."""
    seeds: list[list[int]] = []
    origins = [_run_of(member) or _given_as(member) for member in members]

    def same(a: int, b: int) -> bool:
        twins = _twins(members[a], members[b])
        return twins or identities[a] == identities[b] or origins[a] == origins[b]

    for place in range(len(members)):
        if seed := next((seed for seed in seeds if any(same(place, at) for at in seed)), None):
            seed.append(place)
        else:
            seeds.append([place])
    return seeds


def shared_agents(identities: Mapping[str, Sequence[str]]) -> list[str]:
    """A warning for each set of groups that have an agent in common."""
    holders: dict[str, dict[str, None]] = {}
    for name, own in identities.items():
        for identity in own:
            holders.setdefault(identity, {})[name] = None
    shared = dict.fromkeys(" and ".join(names) for names in holders.values() if len(names) > 1)
    return [f"The same agent plays for {names}." for names in shared]


def _twins(a: Member, b: Member) -> bool:
    """Whether they are runs of one setting and seed, which only rounding can set apart."""
    if not (a.config and a.setting and b.config and b.setting):
        return False
    return a.config.seed == b.config.seed and not a.setting.differences(b.setting)


def _given_as(member: Member) -> object:
    return member.agent if is_spec(member.agent) else id(member.agent)


def _run_of(member: Member) -> Path | None:
    """The run folder that it is, or that it is a checkpoint of."""
    if (path := saved_path(member.agent)) is None:
        return None
    folder = path if path.is_dir() else path.resolve().parent.parent
    is_own = path.is_dir() or (path.stem.isdecimal() and (folder / RUN_FILE).exists())
    return folder.resolve() if is_own else None
