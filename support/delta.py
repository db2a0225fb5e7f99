"""Bytes as their difference from earlier bytes, so that what grows is stored only once.

A delta is a row of steps. Each copies a stretch of the earlier bytes, and then adds some new ones.
"""

import struct

import numpy as np

_STEP = struct.Struct("<III")  # The stretch's start and length, and the number of new bytes.
_KEY = 24  # A stretch is at least so long.


def delta(old: bytes, new: bytes) -> bytes:
    steps: list[tuple[int, int, bytearray]] = [(0, 0, bytearray())]
    at = 0
    while at < len(new):
        start, length, added = steps[-1]
        key = new[at : at + _KEY]
        if (found := old.find(key, start + length)) < 0:
            found = old.find(key)
        if found < 0 or len(key) < _KEY:
            skipped = new[at : at + 4 + len(added) // 4]  # Ever longer, so that it ends soon.
            added += skipped
            at += len(skipped)
        else:
            steps.append((found, length := _common(old, found, new, at), bytearray()))
            at += length
    return b"".join(_STEP.pack(start, length, len(added)) + added for start, length, added in steps)


def patched(old: bytes, steps: bytes) -> bytes:
    """The `new` of `delta`. Raises ValueError if the steps do not fit."""
    new, at = bytearray(), 0
    while at < len(steps):
        start, length, added = _STEP.unpack(steps[at : at + _STEP.size].ljust(_STEP.size, b"\xff"))
        at += _STEP.size + added
        if start + length > len(old) or at > len(steps):
            raise ValueError("a change does not fit the state before it")
        new += old[start : start + length] + steps[at - added : at]
    return bytes(new)


def _common(old: bytes, start: int, new: bytes, at: int) -> int:
    """How many bytes are the same from these two places on."""
    size = min(len(old) - start, len(new) - at)
    differs = np.frombuffer(old, np.uint8, size, start) != np.frombuffer(new, np.uint8, size, at)
    return int(differs.argmax()) if differs.any() else size
