"""Plain data: from other libraries' values, and as JSON where it must not be pickled."""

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
    """With Python's own values for those of NumPy, pandas, torch or OmegaConf, at any depth.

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
    """Data that JSON can hold. Raises TypeError for a value that would not come back the same."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in _CONTAINERS.values():
        return [kind.__name__, *map(to_plain, value)]
    if kind in _MAPPINGS.values():
        return [kind.__name__, *map(to_plain, value.items())]
    if kind is collections.defaultdict and value.default_factory in _FACTORIES.values():
        return ["defaultdict", value.default_factory.__name__, to_plain(dict(value))]
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind in "biuf":
        shape = value.shape if kind is np.ndarray else None
        return ["array", value.dtype.str, shape, base64.b64encode(value.tobytes()).decode()]
    raise TypeError(kind.__name__)


def from_plain(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    kind, *parts = data
    if kind == "array":
        array = np.frombuffer(base64.b64decode(parts[2]), parts[0]).copy()
        return array[0] if parts[1] is None else array.reshape(parts[1])
    if kind == "defaultdict":
        return collections.defaultdict(_FACTORIES[parts[0]], from_plain(parts[1]))
    items = map(from_plain, parts)
    return _MAPPINGS[kind](dict(items)) if kind in _MAPPINGS else _CONTAINERS[kind](items)
