"""Putting a trained `mlp` into a larger one, or one for another table, to train on from there."""

from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..engine.cards import ACTIONS
from .encodings.fields import input_names
from .network import Network


def grown(small: Network, large: Network) -> dict[str, Tensor]:
    """Weights with which `large` plays as `small` does, but for the seats that it lacks.

    The architecture of `small` must be one that `grows_into` the other.
    New inputs and units count for nothing yet, and a new layer passes on what it gets.
    """
    large = large.frozen()
    *hidden, (head, head_bias) = _layers(small)
    *wider, (new_head, new_head_bias) = _layers(large)
    width = len(hidden[-1][0])
    hidden += [(torch.eye(width), torch.zeros(width))] * (len(wider) - len(hidden))
    theirs, ours = _shared(
        *(input_names(n.architecture.encoding, n.players) for n in (small, large))
    )
    for (weight, bias), (new, new_bias) in zip(hidden, wider, strict=True):
        new[: len(weight)] = 0
        new[: len(weight), ours], new_bias[: len(bias)] = weight.detach()[:, theirs], bias.detach()
        theirs = ours = list(range(len(weight)))

    theirs, ours = _shared(_output_names(small), _output_names(large))
    new_head[:], new_head_bias[:] = 0, 0
    new_head[ours, :width], new_head_bias[ours] = head.detach()[theirs], head_bias.detach()[theirs]
    return large.weights()


def _layers(network: Network) -> list[tuple[Tensor, Tensor]]:
    module: Any = network.module
    return [(layer.weight, layer.bias) for layer in (*module.layers, module.head)]


def _output_names(network: Network) -> list[Hashable]:
    values = network.players * network.architecture.critic
    return [*range(ACTIONS + network.weighs_traits), *(("value", seat) for seat in range(values))]


def _shared(old: Sequence[Hashable], new: Sequence[Hashable]) -> tuple[list[int], list[int]]:
    """Where the names that are in both stand in each."""
    places = {name: place for place, name in enumerate(new)}
    kept = [place for place, name in enumerate(old) if name in places]
    return kept, [places[old[place]] for place in kept]
