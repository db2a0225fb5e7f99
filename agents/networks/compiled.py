"""The built-in networks without torch: the one evaluator of play, search, the arena and the web."""

import itertools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from ...engine.cards import ACTIONS
from ...engine.state import Array
from ...linalg import FLOAT32, matmul, pack_transposed, padded
from ..encodings import CARD_ENCODINGS, TRAITS, part_edges, seat_slots, sizes
from .architecture import Architecture, Evaluation, weighed

_ARGS = {"hidden", "activation", "traits", "memory_size"}


class CompiledNetwork:
    """A snapshot of `mlp` or `gru` with ReLUs. It keeps no state, so threads may share it."""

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
        self.fused: tuple[Any, ...] = ()  # what an agent needs to choose in one compiled call
        if (encoding := architecture.encoding) in CARD_ENCODINGS and depth and not self.memory_size:
            widths = *sizes(encoding, players), players, ACTIONS + self.weighs_traits
            layers, temperature = (*self._hidden, self._head), float(architecture.temperature)
            self.fused = (
                (*widths, *part_edges(encoding, players)),
                layers,
                temperature,
                architecture.thaws,
            )

    @classmethod
    def of(
        cls,
        architecture: Architecture,
        players: int,
        weights: dict[str, Array],
        dtype: Any = FLOAT32,
    ) -> Self | None:
        """None unless these are sound weights of one. Torch runs the rest, or says why not."""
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

    def evaluate(self, inputs: Array, memory: Array) -> Evaluation:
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
        weight, bias = (self._weights[f"{name}.{part}{end}"] for part in ("weight", "bias"))
        panels = pack_transposed(np.ascontiguousarray(weight), self._dtype)
        return panels, padded(bias[None], panels)


def _shapes(shape: Architecture, players: int, weights: Mapping[str, Array]) -> dict[str, Any]:
    """Of each weight that the architecture has. Raises for one that is not compiled."""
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
