"""The forward pass of the built-in networks without torch, and the step from logits to a move.

All play, search and self-play go through here. Few actions are legal in a position, so a compiled
loop over them is quicker than dense operations on all 37.
"""

import itertools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ..engine.bits import lowest, read_mask
from ..engine.cards import ACTIONS
from ..engine.observation import MOVES
from ..engine.state import Array
from ..linalg.matrices import FLOAT32, matmul, pack_transposed, padded
from ..linalg.rows import add_scaled, clear, dot
from ..support.jit import jit
from .architecture import Architecture, Evaluation, weighed
from .encodings import sizes
from .encodings.fields import TRAIT_UNIT, TRAITS, seat_slots

_ARGS = {"hidden", "activation", "traits", "memory_size"}
ILLEGAL = -1e9  # It is finite, so that probability times log-probability is 0 and not NaN.
# The third champions and the levels play by these, so they never change.
_THAW_FROM, _THAW_MOVES, _WARMEST = 300, 200, 3.0


class CompiledNetwork:
    """A snapshot of `mlp` or `gru` with ReLUs. It keeps no state, so threads may share it."""

    history_size = 0

    def __init__(
        self, architecture: Architecture, players: int, weights: dict[str, Array], dtype: Any
    ) -> None:
        self.architecture, self.players, self._weights = architecture, players, weights
        self._dtype = dtype
        self.memory_size = len(weights.get("cell.bias_hh", ())) // 3
        self.weighs_traits = weighed(architecture.args["traits"])
        depth = len(architecture.args["hidden"])
        self._hidden = tuple(self._layer(f"layers.{number}") for number in range(depth))
        self._gates = [self._layer("cell", end) for end in ("_ih", "_hh") if self.memory_size]
        self._head = self._layer("head")

    @classmethod
    def of(
        cls,
        architecture: Architecture,
        players: int,
        weights: dict[str, Array],
        dtype: Any = FLOAT32,
    ) -> Self | None:
        """Build one, or return None unless these are sound weights of a network that it covers."""
        players = seat_slots(architecture.encoding, players)
        try:
            expected = _shapes(architecture, players, weights)
        except (LookupError, TypeError, ValueError):
            return None
        sound = all(
            w.dtype == np.float32 and w.size and np.isfinite(w).all() for w in weights.values()
        )
        if sound and expected == {name: weight.shape for name, weight in weights.items()}:
            return cls(architecture, players, weights, dtype)
        return None

    def weights(self) -> Mapping[str, Any]:
        return self._weights

    def fingerprint(self) -> None:
        return None

    def hooks(self) -> list[Any]:
        return []

    def for_play(self) -> Self:
        return self

    def evaluate(
        self, inputs: Array, memory: Array, traits: Array, history: Array | None = None
    ) -> Evaluation:
        """The outputs for `inputs` (rows, inputs) and `memory` (rows, memory size), in float32."""
        features = inputs
        for layer in self._hidden:
            features = matmul(features, *layer, True)
        if self.memory_size:
            memory = self._remember(features, memory)
            features = np.hstack([features[:, : self.architecture.args["hidden"][-1]], memory])
        head, first = matmul(features, *self._head, False), ACTIONS + self.weighs_traits
        values = head[:, first : first + self.players * self.architecture.critic]
        return Evaluation(head, values, memory, features)

    def _remember(self, features: Array, memory: Array) -> Array:
        """One step of `torch.nn.GRUCell`."""
        size = self.memory_size
        now, past = (
            matmul(x, *g, False) for x, g in zip((features, memory), self._gates, strict=True)
        )
        # A sigmoid, in a form that cannot overflow.
        gates = 0.5 + 0.5 * np.tanh(0.5 * (now + past)[:, : 2 * size])
        new = np.tanh(now[:, 2 * size : 3 * size] + gates[:, :size] * past[:, 2 * size : 3 * size])
        return new + gates[:, size:] * (memory - new)  # type: ignore[no-any-return]

    def _layer(self, name: str, end: str = "") -> tuple[Array, Array]:
        """A layer's packed weights and padded bias, as `matmul` takes them."""
        weight, bias = (self._weights[f"{name}.{part}{end}"] for part in ("weight", "bias"))
        panels = pack_transposed(np.ascontiguousarray(weight), self._dtype)
        return panels, padded(bias[None], panels)


def _shapes(shape: Architecture, players: int, weights: Mapping[str, Array]) -> dict[str, Any]:
    """The shape of each weight, by name. Raises ValueError for a network that needs torch."""
    (inputs, present), args = sizes(shape.encoding, players), shape.args
    traits, widths = weighed(args["traits"]), [inputs, *args["hidden"]]
    plain = shape.built_in and args["activation"] == "relu" and args.keys() <= _ARGS
    if not plain or type(traits) is float or traits not in (0, min(TRAITS, present), present):
        raise ValueError
    layers = {f"layers.{n}.{{}}": pair for n, pair in enumerate(itertools.pairwise(widths))}
    memory: Any = 0
    if shape.network == "gru":
        memory = args.get("memory_size", weights["cell.weight_hh"].shape[1])
        layers["cell.{}_ih"] = args["hidden"][-1], 3 * memory
        layers["cell.{}_hh"] = memory, 3 * memory
    layers["head.{}"] = widths[-1] + memory, ACTIONS + traits + players * shape.critic
    return {
        name.format(part): size
        for name, (before, after) in layers.items()
        for part, size in (("weight", (after, before)), ("bias", (after,)))
    }


@jit
def log_policy(logits: Array, traits: Array, legal: Array, width: int, temperature: float) -> Array:
    """The log-softmax of the legal slots' scores, (rows, 37). Illegal slots get about `ILLEGAL`.

    A slot's score is its logit, plus its traits times the logits from 37 to `width`. A score that
    is not finite makes its whole row NaN.

    Args:
        logits: (rows, at least `width`) float32.
        traits: (rows, 37, at least `width` - 37) int8.
        legal: (rows, 37) bool.
    """
    out, sharpness = np.empty(legal.shape, np.float32), np.float32(1 / temperature)
    for row in range(len(legal)):
        scores, weights, slots = out[row], logits[row][ACTIONS:width], read_mask(legal[row])
        for slot in range(ACTIONS):
            scores[slot] = ILLEGAL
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
    return out


@jit
def thaw(logits: Array, width: int, observations: Array, limit: int, temperature: float) -> None:
    """Scale `logits` (rows, columns) in place, so that the temperature rises in a long game.

    At a low temperature, two players can lead and take the same cards for ever. A higher one soon
    makes them try another move. It rises by 1 in every `_THAW_MOVES` moves.
    """
    for row in range(len(logits)):
        late = observations[row, MOVES] * limit - _THAW_FROM
        if late > 0:
            factor = temperature / min(temperature + late / _THAW_MOVES, _WARMEST)
            for column in range(width):
                logits[row, column] *= factor


@jit
def log_policy_gradient(
    gradient: Array, results: Array, traits: Array, legal: Array, width: int
) -> Array:
    """The backward pass of `log_policy` at temperature 1.

    From its `results` (rows, 37) and their `gradient`, it gives that of the logits, (rows, width).
    """
    out = np.empty((len(legal), width), np.float32)
    clear(out)
    for row in range(len(legal)):
        total, left = np.float32(0), read_mask(legal[row])
        for slot in range(ACTIONS):
            total += gradient[row, slot] * legal[row, slot]
        while left:
            slot = lowest(left)
            left &= left - 1
            out[row, slot] = gradient[row, slot] - total * np.exp(results[row, slot])
            add_scaled(out[row][ACTIONS:], traits[row, slot], out[row, slot] / TRAIT_UNIT)
    return out


@jit
def sample_slots(log_probabilities: Array, legal: Array, draws: Array) -> Array:
    """Draw a legal slot for each row, (rows,), by its probability.

    `log_probabilities` and `legal` are (rows, 37), and `draws` (rows,) are uniform on [0, 1).
    """
    chosen = np.empty(len(legal), np.int64)
    for row in range(len(legal)):
        slots, left, chosen[row] = read_mask(legal[row]), draws[row], 0
        while slots and left >= 0:
            chosen[row] = lowest(slots)
            left -= np.exp(log_probabilities[row, lowest(slots)])
            slots &= slots - 1
    return chosen
