"""A module's outputs on fixed inputs. A checkpoint keeps them, to show that it loads as it was."""

import hashlib
from typing import Any, Protocol

import numpy as np

from ...support.randomness import seeded_globals
from ..networks import Fingerprint, Playable

_ROWS = 4
_TOLERANCE = 5e-3  # other CPUs round otherwise, and a module may compute in bfloat16


class _Network(Protocol):
    input_size: int
    memory_size: int

    def frozen(self) -> Playable: ...


def fingerprint_of(network: _Network) -> Fingerprint | None:
    """None where outputs can show nothing: they are random, or not finite."""
    found = _outputs(network, seed=0)
    usable = all(np.isfinite(part).all() for part in found.values())
    return found if usable and _agree(found, _outputs(network, seed=1)) else None


def fits(network: _Network, fingerprint: Fingerprint | None) -> bool:
    return fingerprint is None or _agree(fingerprint, _outputs(network, seed=0))


def _outputs(network: _Network, seed: int) -> Fingerprint:
    """Part of the checkpoint format, so the inputs come from no library's random generator."""
    twin, size = network.frozen(), network.input_size  # a module may change as it is called
    noise = np.frombuffer(hashlib.shake_128(b"kozyri").digest(2 * _ROWS * size), np.uint8)
    memory = np.zeros((_ROWS, network.memory_size), np.float32)
    with seeded_globals(seed, alone=True):
        for inputs in (noise < 64).astype(np.float32).reshape(2, _ROWS, size):
            logits, values, memory, _ = twin.evaluate(inputs, memory)  # the second uses the memory
    return {
        name: [[float(f"{number:.5g}") for number in row] for row in part]
        for name, part in (("logits", logits), ("values", values))
    }


def _agree(then: Fingerprint, now: Fingerprint) -> bool:
    return all(_close(np.array(then[name]), np.array(now[name])) for name in now)


def _close(then: Any, now: Any) -> bool:
    usual = np.median(np.abs(now))  # not the largest, which may be a module's own mask of -1e9
    return then.shape == now.shape and np.allclose(then, now, _TOLERANCE, _TOLERANCE * usual + 1e-6)
