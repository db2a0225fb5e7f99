"""Converting values to plain Python data."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .errors import KozyriError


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
