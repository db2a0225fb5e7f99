"""From logits to a move: the part of the cards' traits, the mask, and the draw.

Few actions are legal, so a compiled loop over them beats dense operations on all 37.
"""

import numpy as np

from ...engine.bits import lowest
from ...engine.cards import ACTIONS
from ...engine.observation import MOVES
from ...engine.planes import read_mask
from ...engine.state import Array
from ...linalg import add_scaled, dot
from ...support.jit import jit, jit_allocating
from ..encodings import TRAIT_UNIT

ILLEGAL = -1e9  # finite, so that probability times log-probability is 0 and not NaN
# The third champions and the levels play by these, so they never change.
_THAW_FROM, _THAW_MOVES, _WARMEST = 300, 200, 3.0


@jit_allocating
def log_policy(logits: Array, traits: Array, legal: Array, width: int, temperature: float) -> Array:
    """The log-softmax of the legal slots' scores. A score that is not finite makes its row NaN.

    A slot's score is its logit, plus its traits times the logits from 37 to `width`.
    """
    out = np.full(legal.shape, ILLEGAL, np.float32)
    _write_policy(logits, traits, legal, width, np.float32(1 / temperature), out)
    return out


@jit
def thaw(logits: Array, width: int, observations: Array, limit: int, temperature: float) -> None:
    """Scale logits so that the temperature rises in a long game, by 1 in `_THAW_MOVES` moves.

    Cold players can lead and take the same cards for ever, where warm ones soon try another move.
    """
    for row in range(len(logits)):
        late = observations[row, MOVES] * limit - _THAW_FROM
        if late > 0:
            factor = temperature / min(temperature + late / _THAW_MOVES, _WARMEST)
            for column in range(width):
                logits[row, column] *= factor


@jit_allocating
def log_policy_gradient(
    gradient: Array, results: Array, traits: Array, legal: Array, width: int
) -> Array:
    """From the gradient of the `results` of `log_policy` at temperature 1, that of its logits."""
    out = np.zeros((len(legal), width), np.float32)
    _write_gradient(gradient, results, traits, legal, out)
    return out


@jit_allocating
def sample_slots(log_probabilities: Array, legal: Array, draws: Array) -> Array:
    """A legal slot for each row, by its probability. `draws` are uniform on [0, 1)."""
    chosen = np.zeros(len(legal), np.int64)
    for row in range(len(legal)):
        slots, left = read_mask(legal[row]), draws[row]
        while slots and left >= 0:
            chosen[row] = lowest(slots)
            left -= np.exp(log_probabilities[row, lowest(slots)])
            slots &= slots - 1
    return chosen


@jit
def _write_policy(
    logits: Array, traits: Array, legal: Array, width: int, sharpness: np.float32, out: Array
) -> None:
    for row in range(len(legal)):
        scores, weights, slots = out[row], logits[row][ACTIONS:width], read_mask(legal[row])
        top, left = np.float32(-np.inf), slots
        while left:
            slot = lowest(left)
            left &= left - 1
            of_traits = dot(weights, traits[row, slot]) / np.float32(TRAIT_UNIT)
            scores[slot] = (logits[row, slot] + of_traits) * sharpness
            top = max(top, scores[slot])
        total, left = np.float32(0), slots
        while left:
            total += np.exp(scores[lowest(left)] - top)
            left &= left - 1
        shift = np.log(total)
        for slot in range(ACTIONS):
            scores[slot] = scores[slot] - top - shift


@jit
def _write_gradient(
    gradient: Array, results: Array, traits: Array, legal: Array, out: Array
) -> None:
    for row in range(len(legal)):
        total, left = np.float32(0), read_mask(legal[row])
        for slot in range(ACTIONS):
            total += gradient[row, slot] * legal[row, slot]
        while left:
            slot = lowest(left)
            left &= left - 1
            out[row, slot] = gradient[row, slot] - total * np.exp(results[row, slot])
            add_scaled(out[row][ACTIONS:], traits[row, slot], out[row, slot] / TRAIT_UNIT)
