"""Finding the runs to compare, and sorting them into groups that differ in their seeds alone."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..support.errors import KozyriError
from ..train.config import CONFIG_FILE, Config
from ..train.run import RUN_FILE, Run
from .grid import keys_of, setting_of

MAX_RUNS = 300
_DEPTH = 3  # of folders, below one that is named


class Member(NamedTuple):
    run: Run
    config: Config


Groups = dict[str, list[Member]]


def find_groups(places: Any) -> tuple[Groups, list[str]]:
    """The groups of finished runs by name, and a warning for each run that is left out."""
    named = isinstance(places, Mapping)
    found = {str(name): _runs_in(own) for name, own in (places if named else {"": places}).items()}
    if (total := sum(map(len, found.values()))) > MAX_RUNS:
        raise KozyriError(f"there are {total:,} runs to compare, and the limit is {MAX_RUNS}")
    groups: Groups = {}
    warnings = []
    for name, runs in found.items():
        members = []
        for member in (Member(run, run.config) for run in runs):
            if member.run.moves >= member.config.total_moves:
                members.append(member)
            else:
                warnings.append(f"{member.run} is not finished, and is left out.")
        if members:
            groups |= {name: members} if named else _by_setting(members)
    if not groups:
        raise KozyriError("no run is finished yet, so there is nothing to compare")
    first, *others = (member for members in groups.values() for member in members)
    for other in others:
        if other.config.table != first.config.table:
            raise KozyriError(
                f"{first.run} plays {first.config.table} and {other.run} plays "
                f"{other.config.table}; only runs of one table and its rules can meet"
            )
    return groups, warnings


def differences(groups: Groups) -> dict[str, dict[str, Any]]:
    """For each group, the keys in which some groups differ. An algorithm has keys of its own."""
    keys = {name: keys_of(members[0].config) for name, members in groups.items()}
    sections = {members[0].config.algorithm for members in groups.values()}

    def varies(key: str) -> bool:
        section = key.partition(".")[0]
        values = [
            own.get(key)
            for own in keys.values()
            if section not in sections or own["algorithm"] == section
        ]
        return any(value != values[0] for value in values)

    varied = [key for key in dict.fromkeys(k for own in keys.values() for k in own) if varies(key)]
    return {name: {key: own.get(key) for key in varied} for name, own in keys.items()}


def _runs_in(places: Any) -> list[Run]:
    listed: Iterable[Any] = [places] if isinstance(places, str | os.PathLike) else places
    runs: dict[Path, Run] = {}
    for path in (Path(place).expanduser() for place in listed):
        files = (file for depth in range(_DEPTH + 1) for file in path.glob("*/" * depth + RUN_FILE))
        folders = sorted(file.parent for file in files if file.with_name(CONFIG_FILE).exists())
        if not folders:
            cause = "holds no run folder" if path.exists() else "does not exist"
            raise KozyriError(f"{path} {cause}; compare takes runs, or folders of them")
        runs |= {folder.resolve(): Run(folder) for folder in folders}
    return list(runs.values())


def _by_setting(members: list[Member]) -> Groups:
    """Runs side by side with one setting are a group, unless they share a seed."""
    sorted_out: dict[tuple[Path, str], list[Member]] = {}
    for member in members:
        sorted_out.setdefault((member.run.path.parent, setting_of(member.config)), []).append(
            member
        )
    parents = [parent for parent, _ in sorted_out]
    groups: dict[Path, list[Member]] = {}
    for (parent, _), own in sorted_out.items():
        if len({member.config.seed for member in own}) < len(own):
            groups |= {member.run.path: [member] for member in own}
        else:
            whole = parents.count(parent) == 1 and (
                len(own) > 1 or own[0].run.path.name.startswith("seed-")
            )
            groups[parent if whole else own[0].run.path] = own
    places = [place.absolute() for place in groups]
    short = len({place.name for place in places}) == len(places)
    return {
        p.name if short else str(place): own
        for p, (place, own) in zip(places, groups.items(), strict=True)
    }
