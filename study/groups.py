"""Finding the runs and agents to compare, sorting them into groups, and telling seeds apart."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..agents.specs import Spec, is_text, listed, name_of, saved_path
from ..support.errors import KozyriError
from ..train.config.resolve import CONFIG_FILE
from ..train.config.schema import Config
from ..train.run import RUN_FILE, Run, done_in
from ..train.setting import Setting
from ..train.sources import LATER, edits, recorded_sources

MAX_RUNS = 300
_DEPTH = 3  # of folders, below one that is named


class FinishedRun(NamedTuple):
    folder: Run
    config: Config
    setting: Setting


class Contender(NamedTuple):
    """One seed of a group: a run, or any other agent."""

    spec: Spec
    run: FinishedRun | None = None

    @property
    def name(self) -> str:
        return self.spec.name


Groups = dict[str, list[Contender]]


def find_groups(places: Any) -> tuple[Groups, list[str]]:
    """The groups of finished runs by name, and warnings about those that are amiss."""
    named = isinstance(places, Mapping)
    given = places if named else {"": places}
    found = {str(name): _members_in(own, any_agent=named) for name, own in given.items()}
    if (total := sum(map(len, found.values()))) > MAX_RUNS:
        raise KozyriError(f"there are {total:,} runs to compare, and the limit is {MAX_RUNS}")
    groups: Groups = {}
    warnings = []
    for name, entries in found.items():
        members = []
        for each in entries:
            if isinstance(each, Spec):
                members.append(Contender(each))
            elif done_in(each, (config := each.config).goal) >= config.goal.total:
                run = FinishedRun(each, config, Setting.of_run(each))
                members.append(Contender(Spec.parse(each), run))
            else:
                warnings.append(f"{each} is not finished, and is left out.")
        if members and named:
            groups[name], runs = members, _runs_of(members)
            _check_one_code(name, runs)
            unlike = (key for run in runs for key in run.setting.known_differences(runs[0].setting))
            if mixed := ", ".join(dict.fromkeys(unlike)):
                warnings.append(
                    f"The runs of {name} are not seeds of one setting: they differ in {mixed}."
                )
        elif members:
            for label, own in _by_setting(_runs_of(members), warnings).items():
                groups[label] = [
                    member for member in members if any(member.run is run for run in own)
                ]
        elif named and not entries:
            raise KozyriError(f"the group {name} is empty")
    if not groups:
        raise KozyriError("no run is finished yet, so there is nothing to compare")
    for name, members in groups.items():
        uncopied = dict.fromkeys(n for run in _runs_of(members) for n in run.setting.uncopied)
        if uncopied and len(members) > 1:
            warnings.append(
                f"The runs of {name} are pooled, but an earlier release kept no copy of "
                f"{' and '.join(uncopied)}. If you edited it between them, compare them apart."
            )
    return groups, warnings


def _check_one_code(name: str, runs: list[FinishedRun]) -> None:
    """A user who names a group knows if its configs differ, but cannot see that its code does."""
    for a, b in itertools.combinations(runs, 2):
        unlike = a.setting.known_differences(b.setting)
        if not a.setting.keys_unlike(b.setting) and edits(unlike, _code_of(a), _code_of(b)):
            raise KozyriError(
                f"the group {name} has {a.folder} and {b.folder}, which have one config, but "
                f"{a.setting.why_not(b.setting)}. Put them in two groups"
            )


def _code_of(run: FinishedRun) -> dict[str, str]:
    """The digests of the code that it has had from its start."""
    code = recorded_sources(run.folder.path, "code")
    return {name: own for name, own in code.items() if LATER not in run.setting.sources[name]}


def differences(groups: Groups) -> dict[str, dict[str, Any]]:
    """For each group, the keys in which some groups of runs differ. Each section has its own."""
    keys = {name: found for name, own in groups.items() if (found := _shared_keys(own))}
    sections = {name: run.config.section for name, own in groups.items() for run in _runs_of(own)}

    def varies(key: str) -> bool:
        section = key.partition(".")[0]
        values = [
            own.get(key)
            for name, own in keys.items()
            if section not in sections.values() or sections[name] == section
        ]
        return any(value != values[0] for value in values)

    varied = [key for key in dict.fromkeys(k for own in keys.values() for k in own) if varies(key)]
    # Where groups have different classes of the user's, the key that names them says so already.
    settings = {name: run.setting for name, own in groups.items() for run in _runs_of(own)}
    for a, b in itertools.combinations(settings.values(), 2):
        unlike = a.differences(b)
        if not any(key.endswith(("algorithm", ".network")) and key in a.keys for key in unlike):
            varied += [name for name in unlike if name in a.sources and name not in varied]
    for name, setting in settings.items():
        keys[name] |= setting.sources
    return {name: {key: keys.get(name, {}).get(key) for key in varied} for name in groups}


def _shared_keys(members: list[Contender]) -> dict[str, Any]:
    each = [run.setting.keys for run in _runs_of(members)]
    return {
        key: value if all(other.get(key) == value for other in each) else "mixed"
        for keys in each
        for key, value in keys.items()
    }


def _runs_of(members: Iterable[Contender]) -> list[FinishedRun]:
    return [member.run for member in members if member.run]


def _unlike(run: FinishedRun, others: list[FinishedRun]) -> list[str]:
    """The keys and sources in which a run differs from any of the others."""
    found = (run.setting.differences(other.setting) for other in others)
    return list(dict.fromkeys(itertools.chain(*found)))


def _members_in(places: Any, any_agent: bool) -> list[Run | Spec]:
    """A folder stands for the runs in it, and each run counts once."""
    members: dict[object, Run | Spec] = {}
    for number, place in enumerate(listed(places)):
        if any_agent and not ((saved := saved_path(place)) and saved.is_dir()):
            members[number] = Spec.parse(place)
        else:
            members |= {run.path.resolve(): run for run in _runs_in(place)}
    return list(members.values())


def _runs_in(place: Any) -> list[Run]:
    advice = "compare takes runs, or folders of them; other agents go in a dict of named groups"
    if not is_text(place):
        raise KozyriError(f"{name_of(place)} is no folder; {advice}")
    path = Path(place).expanduser()
    files = (file for depth in range(_DEPTH + 1) for file in path.glob("*/" * depth + RUN_FILE))
    folders = sorted(file.parent for file in files if file.with_name(CONFIG_FILE).exists())
    if not folders:
        cause = "holds no run folder" if path.exists() else "does not exist"
        raise KozyriError(f"{path} {cause}; {advice}")
    return [Run(folder) for folder in folders]


def _by_setting(runs: list[FinishedRun], warnings: list[str]) -> dict[str, list[FinishedRun]]:
    """Runs side by side with one setting are a group, unless they share a seed."""
    sorted_out: list[list[FinishedRun]] = []
    for run in runs:
        beside = [own for own in sorted_out if own[0].folder.path.parent == run.folder.path.parent]
        found = [_unlike(run, own) for own in beside]
        if [] in found:
            beside[found.index([])].append(run)
            continue
        sorted_out.append([run])
        alike = (own[0] for own in beside if not run.setting.keys_unlike(own[0].setting))
        if other := next(alike, None):
            warnings.append(
                f"{run.folder} has the config of {other.folder}, but "
                f"{run.setting.why_not(other.setting)}, so they are not pooled."
            )
    parents = [own[0].folder.path.parent for own in sorted_out]
    groups: dict[Path, list[FinishedRun]] = {}
    for parent, own in zip(parents, sorted_out, strict=True):
        first = own[0].folder.path
        if len({run.config.seed for run in own}) < len(own):
            groups |= {run.folder.path: [run] for run in own}
        else:
            whole = parents.count(parent) == 1 and (len(own) > 1 or first.name.startswith("seed-"))
            groups[parent if whole else first] = own
    places = [place.absolute() for place in groups]
    short = len({place.name for place in places}) == len(places)
    return {
        p.name if short else str(place): own
        for p, (place, own) in zip(places, groups.items(), strict=True)
    }


def seeds_of(members: Sequence[Contender], identities: Sequence[str]) -> list[list[int]]:
    """The members by their places, with those together that count as one seed."""
    seeds: list[list[int]] = []
    origins = [_folder_of(member.spec) for member in members]

    def same(a: int, b: int) -> bool:
        return (
            identities[a] == identities[b]
            or members[a].spec.is_same(members[b].spec)
            or (origins[a] is not None and origins[a] == origins[b])
            or _twins(members[a].run, members[b].run)
        )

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


def _twins(a: FinishedRun | None, b: FinishedRun | None) -> bool:
    """Whether they are runs of one setting and seed, which only rounding can set apart."""
    if a is None or b is None:
        return False
    return a.config.seed == b.config.seed and not a.setting.known_differences(b.setting)


def _folder_of(spec: Spec) -> Path | None:
    """The run folder that it is, or that it is a checkpoint of."""
    if spec.kind != "saved" or spec.file is None or not spec.file.stem.isdecimal():
        return None
    folder = spec.file.resolve().parent.parent
    return folder if (folder / RUN_FILE).exists() else None
