"""Which members of a group are samples of their own. A copy of a seed is no further seed."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ..agents.specs import is_spec, saved_path
from ..train.run import RUN_FILE
from .groups import Member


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
