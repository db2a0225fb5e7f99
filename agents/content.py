"""An agent's *content*: a digest of its weights, its class's file and its plain attributes.

That is all there is to one of our own agents. Leagues store it, so it may never change.
"""

import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..nn.architecture import Playable
from .base import Agent
from .mixture import MixtureAgent
from .search.agent import SearchAgent
from .search.ismcts import IsmctsAgent
from .user import UserAgent

_DEPTH = 8  # A content looks so deep into containers and objects.


def content_of(agent: Agent) -> str:
    return _digest(_agent_parts(agent))


def weights_of(network: Playable) -> str:
    """A digest of a network's weights and shape, without its class's code."""
    return _digest(_parts(_settings(network), _DEPTH))


def weights_among(objects: list[Any]) -> str:
    """A digest of the arrays, tensors, torch modules and agents of ours among some objects."""
    marks = "__array__", "state_dict"
    kept = [o for o in objects if isinstance(o, Agent) or any(hasattr(type(o), m) for m in marks)]
    return _digest(_parts(kept, _DEPTH))


def _digest(parts: Iterator[bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(hashlib.sha256(part).digest())
    return total.hexdigest()


def _agent_parts(agent: Any) -> Iterator[bytes]:
    if isinstance(agent, UserAgent):
        yield from _agent_parts(agent.inner)
    elif isinstance(agent, MixtureAgent):
        yield from _parts([agent.weights, agent.members], _DEPTH)
    elif not isinstance(agent, Agent):
        yield from _code(type(agent))
        yield from _parts(getattr(agent, "__dict__", {}), _DEPTH)
    else:  # these names are part of the stored format
        yield type(agent).__name__.encode()
        effort = agent.budget if isinstance(agent, SearchAgent) else None
        yield repr(agent.iterations if isinstance(agent, IsmctsAgent) else effort).encode()
        if network := getattr(agent, "network", None):
            shape = network.architecture
            yield from _parts(_settings(network), _DEPTH)
            yield from [shape.network.encode()] if shape.built_in else _code(type(network.module))
            yield from _parts([shape.temperature] if shape.temperature != 1 else [], _DEPTH)
            yield from _parts([shape.series] if shape.series != 1 else [], _DEPTH)
            yield from _parts(network.hooks(), _DEPTH)


def _settings(network: Playable) -> list[Any]:
    weights = {
        name: weight.astype(float) if isinstance(weight, np.ndarray) else weight
        for name, weight in network.weights().items()
    }
    return [network.architecture.encoding, network.architecture.args, weights]


def _code(kind: type) -> Iterator[bytes]:
    """A class's whole file, or for a notebook's or a script's, its own methods."""
    yield kind.__qualname__.encode()
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if file and kind.__module__ != "__main__" and Path(file).is_file():
        yield Path(file).read_bytes().replace(b"\r\n", b"\n")
    else:
        yield from _parts(
            [dict(vars(base)) for base in kind.__mro__ if base.__module__ == kind.__module__],
            _DEPTH,
        )


def _parts(value: Any, depth: int) -> Iterator[bytes]:
    """Plain data, arrays, weights and functions. Any other object counts by its type alone."""
    if isinstance(value, Agent):
        yield from _agent_parts(value)
    elif isinstance(value, bool | int | float | str | bytes | None):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        yield repr(value.shape).encode() + value.tobytes()
    elif type(value).__module__.startswith("torch") and hasattr(value, "detach"):
        yield from _parts(value.detach().cpu().to_dense().double().numpy(), depth)
    elif not depth or inspect.isclass(value):
        return
    elif inspect.isfunction(value):
        yield from _parts([value.__code__, value.__defaults__], depth - 1)
    elif inspect.iscode(value):
        yield from _parts([value.co_code, value.co_consts, value.co_names], depth - 1)
    elif callable(getattr(type(value), "state_dict", None)):
        yield from _parts(value.state_dict(), depth - 1)
    elif isinstance(value, Mapping):
        yield from _parts(sorted(value.items(), key=lambda item: repr(item[0])), depth)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _parts(item, depth - 1)
    else:
        yield type(value).__name__.encode()
