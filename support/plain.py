"""Converting values to plain Python data, and to and from JSON, which is safer than a pickle."""

import base64
import collections
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .errors import KozyriError

_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_FACTORIES: dict[str, Any] = {**_CONTAINERS, "int": int, "float": float, "dict": dict}
_MAPPINGS: dict[str, Any] = {"dict": dict, "Counter": collections.Counter}


def as_plain(value: Any) -> Any:
    """Replace the values of NumPy, pandas, torch or OmegaConf by Python's own, at any depth.

    Anything else, such as a class, a path or an agent, stays as it is.
    """
    if isinstance(value, Mapping):
        return {as_plain(key): as_plain(item) for key, item in value.items()}
    if callable(getattr(type(value), "tolist", None)):
        return as_plain(listed) if isinstance(listed := value.tolist(), list) else listed
    if isinstance(value, Sequence) and not isinstance(value, str | bytes | range):
        return (tuple if isinstance(value, tuple) else list)(map(as_plain, value))
    return value


def as_json_data(name: str, value: Any) -> Any:
    """The value as it would come back from a file, with lists for tuples."""
    try:
        return json.loads(json.dumps(as_plain(value), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise KozyriError(f"{name} must be plain data, to be stored: {error}") from None


def to_plain(value: Any) -> Any:
    """Data that JSON can hold. Raises TypeError for a value that would not come back the same.

    A list, set, dict or array that is met again is written as ["same", its number among those].
    """
    numbers: dict[int, int] = {}
    arrays: dict[int, list[Any]] = {}  # by the owner of their memory

    def write(value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, float, str):
            return value
        if id(value) in numbers:
            return ["same", numbers[id(value)]]
        if not isinstance(value, tuple | frozenset | np.generic):
            numbers[id(value)] = len(numbers)
        if kind in _CONTAINERS.values():
            return [kind.__name__, *map(write, value)]
        if kind in _MAPPINGS.values():
            return [kind.__name__, *map(write, value.items())]
        if kind is collections.defaultdict and value.default_factory in _FACTORIES.values():
            pairs = ["dict", *map(write, value.items())]
            return ["defaultdict", value.default_factory.__name__, pairs]
        if kind is np.ndarray:
            kin = arrays.setdefault(id(value if value.base is None else value.base), [])
            if any(np.shares_memory(value, other) for other in kin):
                raise TypeError("view of another array")
            kin.append(value)
        if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biuf":
            shape = value.shape if kind is np.ndarray else None
            return ["array", value.dtype.str, shape, base64.b64encode(value.tobytes()).decode()]
        raise TypeError(kind.__name__)

    return write(value)


def from_plain(data: Any) -> Any:
    """The value that `to_plain` was given."""
    numbered: list[Any] = []

    def read(data: Any) -> Any:
        if not isinstance(data, list):
            return data
        kind, *parts = data
        if kind == "same":
            return numbered[parts[0]]
        if kind in ("tuple", "frozenset"):
            return _CONTAINERS[kind](map(read, parts))
        if kind == "array":
            flat = np.frombuffer(base64.b64decode(parts[2]), parts[0])
            if parts[1] is None:
                return flat[0]
            numbered.append(flat.reshape(parts[1]).copy())
            return numbered[-1]
        value: Any
        if kind == "defaultdict":
            value, parts = collections.defaultdict(_FACTORIES[parts[0]]), parts[1][1:]
        else:
            value = {**_CONTAINERS, **_MAPPINGS}[kind]()
        numbered.append(value)  # before its items, which may hold it
        items = [*map(read, parts)]
        if isinstance(value, dict):
            value.update(dict(items))
        else:
            (value.extend if kind == "list" else value.update)(items)
        return value

    return read(data)
