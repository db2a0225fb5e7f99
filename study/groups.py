"""Finding the runs and agents to compare, and sorting them into groups."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.loading import own_rules, rules_for
from ..agents.specs import check_spec, is_spec, saved_path, spec_name
from ..engine.rules import Rules
from ..support.errors import KozyriError
from ..train.config import CONFIG_FILE, Config
from ..train.run import RUN_FILE, Run
from .grid import keys_of, setting_of

MAX_RUNS = 300
_DEPTH = 3  # of folders, below one that is named


class Member(NamedTuple):
    """One seed: a run with its config, or any other agent."""

    name: str
    agent: Any
    config: Config | None = None


Groups = dict[str, list[Member]]


def find_groups(places: Any) -> tuple[Groups, list[str]]:
    """The groups of finished runs by name, and a warning for each run that is left out."""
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
                members.append(member._replace(config=config))
            else:
                warnings.append(f"{run} is not finished, and is left out.")
        if members:
            groups |= {name: members} if named else _by_setting(members)
    if not groups:
        raise KozyriError("no run is finished yet, so there is nothing to compare")
    return groups, warnings


def rules_of(
    members: list[Member], game: str | None, players: int | None, house: Mapping[str, Any] | None
) -> Rules:
    """The table at which they meet: that of the runs, else of the first agent that has one."""
    tables = [(member.name, member.config.table) for member in members if member.config]
    for name, table in tables[1:]:
        if table != tables[0][1]:
            raise KozyriError(
                f"{tables[0][0]} plays {tables[0][1]} and {name} plays {table}; only runs of one "
                "table and its rules can meet"
            )
    agents = [member.agent for member in sorted(members, key=lambda member: not member.config)]
    table, own = (
        rules_for(agents, game, players, dict(house or {})),
        filter(None, map(own_rules, agents)),
    )
    same = (each for each in own if (each.game, each.players) == (table.game, table.players))
    return next(same, table) if house is None else table


def differences(groups: Groups) -> dict[str, dict[str, Any]]:
    """For each group, the keys in which some groups of runs differ. Each section has its own."""
    configs = {name: members[0].config for name, members in groups.items()}
    keys = {name: keys_of(config) for name, config in configs.items() if config}
    sections = {name: config.section for name, config in configs.items() if config}

    def varies(key: str) -> bool:
        section = key.partition(".")[0]
        values = [
            own.get(key)
            for name, own in keys.items()
            if section not in sections.values() or sections[name] == section
        ]
        return any(value != values[0] for value in values)

    varied = [key for key in dict.fromkeys(k for own in keys.values() for k in own) if varies(key)]
    return {name: {key: keys.get(name, {}).get(key) for key in varied} for name in groups}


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


def _by_setting(members: list[Member]) -> Groups:
    """Runs side by side with one setting are a group, unless they share a seed."""
    sorted_out: dict[tuple[Path, str], list[Member]] = {}
    for member in members:
        assert member.config
        key = member.agent.path.parent, setting_of(member.config)
        sorted_out.setdefault(key, []).append(member)
    parents = [parent for parent, _ in sorted_out]
    groups: dict[Path, list[Member]] = {}
    for (parent, _), own in sorted_out.items():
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
