"""The statistics of SB3's `VecNormalize`, read from its pickle without running it."""

import base64
import contextlib
import itertools
import pickletools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...engine.cards import CARDS
from ...engine.state import Array
from .network import Network

_MAX_BYTES, _MAX_FILES = 2**24, 200
_MATCH = 0.005  # the mean error at which statistics count as those of the model


class _Statistics(NamedTuple):
    mean: Tensor
    deviation: Tensor
    clip: float

    def apply(self, inputs: Tensor) -> Tensor:
        return ((inputs - self.mean) / self.deviation).clamp(-self.clip, self.clip)

    def hook(self, _: Any, arguments: tuple[Tensor]) -> Tensor:
        return self.apply(*arguments)

    def error(self, seen: Tensor) -> float:
        """How far the first plane of `seen` is from what 0 or 1 would have become."""
        gaps = [(self.apply(torch.full_like(seen, flag)) - seen).abs() for flag in (0, 1)]
        return float(torch.minimum(*gaps)[:, :CARDS].mean().nan_to_num(1))


def normalise_as_trained(network: Network, path: Path, data: dict[str, Any]) -> None:
    """If the model in `path` saw normalised inputs, give them to its network too, or else warn.

    SB3 keeps the statistics in a file of their own, under any name. The right one is that which
    explains the last observation in the model's `data`.
    """
    if data.get("_last_original_obs") is None:
        return
    if data.get("_last_obs") is not None:
        pickled = base64.b64decode(data["_last_obs"][":serialized:"])
        flat = max((v for v in _arguments(pickled) if isinstance(v, bytes | bytearray)), key=len)
        seen = torch.from_numpy(_array(flat, np.float32)).reshape(-1, network.input_size)
        if np.isin(seen[:, :CARDS], (0, 1)).all():
            return  # the rewards alone were normalised
        best = min(_nearby(path, network.input_size), key=lambda s: s.error(seen), default=None)
        if best is not None and best.error(seen) < _MATCH:
            network.module.register_forward_pre_hook(best.hook)
            return
    warnings.warn(
        f"{path} was trained under VecNormalize, and its statistics are not beside it. It gets raw "
        "inputs, and will play worse than it can. Save them in its folder: env.save('stats.pkl')",
        stacklevel=2,
    )


def _nearby(path: Path, size: int) -> Iterator[_Statistics]:
    files = itertools.chain(*(sorted(path.parent.glob(p)) for p in ("*.pkl", "*/*.pkl")))
    for file in itertools.islice(files, _MAX_FILES):
        with contextlib.suppress(OSError, ValueError, TypeError, IndexError):  # some other pickle
            if file.is_file() and file.stat().st_size <= _MAX_BYTES:
                yield _read(_arguments(file.read_bytes()), size)


def _read(values: list[Any], size: int) -> _Statistics:
    later = values[values.index("obs_rms") :]
    arrays = [v for v in later if isinstance(v, bytes | bytearray) and len(v) == 8 * size]
    mean, variance = (torch.from_numpy(_array(flat, np.float64)) for flat in arrays[:2])
    clip, epsilon = (
        float(next((v for v in values[values.index(key) :] if isinstance(v, float | int)), 0))
        for key in ("clip_obs", "epsilon")
    )
    return _Statistics(mean.float(), (variance + epsilon).sqrt().float(), clip)


def _arguments(pickled: bytes) -> list[Any]:
    codes = pickletools.genops(pickled)
    return [value for code, value, _ in codes if not code.name.endswith(("PUT", "GET", "FRAME"))]


def _array(data: bytes | bytearray, dtype: type) -> Array:
    return np.frombuffer(bytearray(data), dtype)
