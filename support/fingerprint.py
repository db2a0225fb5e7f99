"""Looking through a value as `pickle` and `copy.deepcopy` do: what it holds, and if it changed."""

import enum
import inspect
import itertools
import pickle
import sys
import types
import zlib
from collections import deque
from collections.abc import Callable
from typing import Any

_ATOMS = {type(None), bool, int, float, complex, str, bytes}
_COMPARED = 5000  # So many items stand for a longer container.


class _Pickler(pickle.Pickler):
    """It shows each object to `meet`, and writes what that gives, if anything, in its place."""

    def __init__(self, file: Any, meet: Callable[[Any], Any]) -> None:
        self._meet = meet
        super().__init__(file, 5)

    def persistent_id(self, value: Any) -> Any:
        return self._meet(value)


def objects_in(value: Any, is_left_out: Callable[[Any], bool], limit: int) -> list[Any] | None:
    """A value and the objects in it, or None if it is over `limit` bytes or cannot be pickled.

    Functions, and objects that are left out, are listed, but are not looked into or counted.
    """
    found, size = dict[int, Any](), 0

    def grow(by: int) -> None:
        nonlocal size
        if (size := size + by) > limit:
            raise OverflowError

    def meet(each: Any) -> int | None:
        grow(32)  # An object takes about so many bytes in memory beyond those of its pickle.
        if type(each) in _ATOMS:
            return None
        if isinstance(each, type | enum.Enum):
            return 0
        found[id(each)] = each
        return 0 if _is_code(each) or is_left_out(each) else None

    return [*found.values()] if _pickled(value, meet, lambda data: grow(data.nbytes)) else None


def fingerprint(value: Any, stand_in: Callable[[Any], Any] = lambda _: None) -> int | None:
    """A checksum that is good in this process alone, or None if the value cannot be pickled.

    An object for which `stand_in` gives something counts as that.
    """
    checksum = 0

    def add(data: memoryview) -> None:
        nonlocal checksum
        checksum = zlib.crc32(data, checksum)

    def meet(each: Any) -> Any:
        if type(each) in _ATOMS:
            return None
        if (nn := sys.modules.get("torch.nn")) and isinstance(each, nn.Parameter):
            return repr(each.detach().sum().item())  # A model may be far too large to pickle.
        return id(each) if inspect.isclass(each) or _is_code(each) else stand_in(each)

    return checksum if _pickled(value, meet, add) else None


def first_items(value: Any, count: int) -> Any:
    """The start of a list or a dict, which stays as it is while that grows, or else the value."""
    if isinstance(value, list | deque | dict):
        items = value.items() if isinstance(value, dict) else value
        return [*itertools.islice(items, min(count, _COMPARED))]
    return value


def _is_code(value: Any) -> bool:
    """Whether `deepcopy` leaves it as it is. It gives a method a copy of its object."""
    return inspect.ismodule(value) or (inspect.isroutine(value) and not inspect.ismethod(value))


def _pickled(value: Any, meet: Callable[[Any], Any], write: Callable[[memoryview], None]) -> bool:
    file = types.SimpleNamespace(write=lambda data: write(pickle.PickleBuffer(data).raw()))
    try:
        _Pickler(file, meet).dump(value)
    except Exception:
        return False
    return True
