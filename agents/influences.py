"""What an agent passes on to a network that trains with it, and what it has met itself."""

from collections.abc import Iterator
from pathlib import PureWindowsPath

from ..nn.architecture import Playable
from ..nn.lineage import UNKNOWN, Influence, Lineage
from ..support.saver import attributes
from .base import Agent
from .content import weights_of
from .levels import LevelAgent
from .mixture import members_of
from .neural import NetworkAgent
from .user import UserAgent


def cores_of(agent: Agent) -> set[str]:
    """The `core` of each network and script that it plays by."""
    return {_core(part) for part in _innermost(agent)}


def lineage_of(agent: Agent) -> Lineage:
    """All that its networks were trained with, and those networks, as they played themselves."""
    found = Lineage()
    for part in _innermost(agent):
        if isinstance(part, NetworkAgent):
            found |= part.lineage | as_parent(part.network, part.source)
        elif isinstance(part, UserAgent):
            found |= UNKNOWN
    return found


def as_opponent(agent: Agent) -> Lineage:
    """To have played an agent is not to have met those that it was trained with."""
    return _in_role("opponent", agent)


def as_teacher(agent: Agent) -> Lineage:
    """A pupil takes on all that its teacher has met."""
    found = _in_role("teacher", agent)
    for part in _innermost(agent):
        if isinstance(part, NetworkAgent):
            found |= part.lineage
    return found


def as_parent(network: Playable, source: str) -> Lineage:
    """The network that a training starts from, without that network's own lineage."""
    return Lineage(frozenset([Influence("parent", _short(source), _network_core(network))]))


def held_by(owner: object) -> list[Agent]:
    """The agents among an object's attributes, and in the lists and dicts there."""
    values: list[object] = []
    for value in attributes(owner).values():
        inner = [*value.values()] if isinstance(value, dict) else value
        values += inner if isinstance(inner, list | tuple) else [inner]
    return [value for value in values if isinstance(value, Agent)]


def _in_role(role: str, agent: Agent) -> Lineage:
    found = Lineage()
    for member in members_of(agent):
        for part in _innermost(member):
            name = member.name if isinstance(member, LevelAgent) else _name(part)
            influence = Influence(role, name, _core(part))
            found |= Lineage(frozenset([influence]), complete=not isinstance(part, UserAgent))
    return found


def _innermost(agent: Agent) -> Iterator[Agent]:
    """The networks, scripts and users' objects in an agent. Those objects may hold ours in turn."""
    if isinstance(agent, UserAgent) and not agent.parts:
        yield agent
        inner = held_by(agent.inner)
    elif not (inner := held_by(agent)):
        yield agent
    for each in inner:
        yield from _innermost(each)


def _core(part: Agent) -> str:
    if isinstance(part, NetworkAgent):
        return _network_core(part.network)
    return "yours" if isinstance(part, UserAgent) else _name(part)


def _network_core(network: Playable) -> str:
    return f"weights:{weights_of(network)[:24]}"


def _name(part: Agent) -> str:
    if isinstance(part, NetworkAgent):
        return _short(part.source)
    if isinstance(part, UserAgent):
        return type(part.inner).__name__
    return type(part).__name__.removesuffix("Agent").lower()


def _short(source: str) -> str:
    """A file's name, with that of its run."""
    path = PureWindowsPath(source)  # It reads both kinds of slash.
    is_in_run = path.parent.name == "checkpoints"
    return f"{path.parent.parent.name}/{path.name}" if is_in_run else path.name
