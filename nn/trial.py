"""Trying a module as a run will use it, so that its mistakes show before the run begins."""

import copy
from types import SimpleNamespace
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from ..engine.cards import ACTIONS
from ..support.errors import KozyriError
from ..support.imports import naming_errors
from ..support.randomness import seeded_globals
from ..support.tensors import pack_tensors
from .encodings.tokens import trial_history
from .network import Network, fingerprint_of, fits


def try_out(network: Network, device: torch.device) -> None:
    """Play, learn, save and load a network that is on the CPU, and is to learn on `device`."""
    inputs = torch.rand(5, network.input_size).round()
    _try_playing(network, inputs)
    if not any(weight.requires_grad for weight in network.parameters()):
        raise KozyriError(f"network {network.name} has no parameters to train")
    trained = _after_a_step(network, inputs)
    if network.architecture.built_in:
        return
    with seeded_globals(1):  # so that these leave a seed's weights as they were
        if network.memory_size:
            _try_lone_sequence(network, inputs)
        if device.type != "cpu":
            _try_on(device, network, inputs)
        _try_saving(trained)
        check_unmixed(trained)


def _outputs(
    network: Network, inputs: Tensor, widths: list[int] | None = None, rows: Any = slice(None)
) -> list[Tensor]:
    """The log-probabilities and values for some `rows` of the inputs, in made-up games."""
    history = torch.from_numpy(trial_history(len(inputs), network.history_size)[rows])
    inputs = inputs[rows]
    traits = inputs.new_zeros(len(inputs), ACTIONS, network.trait_count, dtype=torch.int8)
    legal = inputs.new_ones(len(inputs), ACTIONS, dtype=torch.bool)
    memory = inputs.new_zeros(len(inputs), network.memory_size)
    batch = SimpleNamespace(inputs=inputs, traits=traits, legal=legal, memory=memory, widths=widths)
    batch.history = history.to(inputs.device)
    return list(network(batch)[:2])


def _try_playing(network: Network, inputs: Tensor) -> None:
    with torch.no_grad():  # this also gives lazy layers their sizes
        played = _outputs(network, inputs[:3]) + _outputs(network, inputs[:1])
    if not all(tensor.isfinite().all() for tensor in played):
        hint = "; as a game begins, all of its history is -1" if network.history_size else ""
        raise KozyriError(
            f"network {network.name} gives logits or values that are not finite{hint}"
        )


def check_unmixed(network: Network) -> None:
    """Refuse a module whose answer for one game depends on the other games in its batch."""
    inputs = torch.rand(5, network.input_size, generator=torch.Generator().manual_seed(0)).round()
    answers = []
    for rows in [0, 2, 1], [3, 2, 4]:
        with torch.no_grad(), seeded_globals(0):  # so that both get the same noise
            answers.append(torch.cat(_outputs(network.frozen(), inputs, rows=rows), dim=1)[1])
    if not torch.allclose(answers[0], answers[1], 1e-4, 1e-4, equal_nan=True):
        raise KozyriError(
            f"network {network.name} mixes the games of a batch, so its moves would depend on who "
            "else is playing; attention and recurrent layers need batch_first=True"
        )


def _after_a_step(network: Network, inputs: Tensor, widths: list[int] | None = None) -> Network:
    """A copy that has been through a backward pass, on the device of `inputs`."""
    with naming_errors(f"network {network.name} cannot be copied"):
        twin = copy.deepcopy(network).to(inputs.device).train()
    log_probabilities, values = _outputs(twin, inputs, widths)
    with naming_errors(f"network {network.name} cannot be trained"):
        (log_probabilities.mean() + values.mean()).backward()
    return twin.eval()


def _try_lone_sequence(network: Network, inputs: Tensor) -> None:
    try:
        _after_a_step(network, inputs, widths=[2, 2, 1])
    except KozyriError as error:
        raise KozyriError(
            f"{error}. A recurrent network learns step by step, and the longest sequence ends "
            "alone in its batch; use LayerNorm in place of BatchNorm"
            if "more than 1 value" in str(error)
            else f"{error}. This was in learning from several steps of its memory"
        ) from error.__cause__


def _try_on(device: torch.device, network: Network, inputs: Tensor) -> None:
    try:
        there = _after_a_step(network, inputs.to(device))
        with torch.no_grad():
            _outputs(there, inputs.to(device))
    except KozyriError as error:
        raise KozyriError(
            f"{error}. It works on the CPU, but not on {device}: make tensors with "
            "device=x.device and keep constant ones in buffers, or set device=cpu"
        ) from error.__cause__


def check_unaltered(network: Network) -> None:
    """Refuse a network that an algorithm has changed in a way that its checkpoints cannot hold."""
    twin = copy.deepcopy(network).cpu().eval()  # Unlike `frozen`, this keeps the hooks.
    twin.precision = torch.float32
    try:
        if not torch.allclose(_answers(twin), _answers(_loaded_again(network)), 1e-4, 1e-5):
            raise KozyriError("it gives other outputs when it is built again from its weights")
    except KozyriError as error:
        raise KozyriError(
            "the network has been changed, so its checkpoints would not play as it does: "
            f"{str(error).rstrip('.')}. Make new layers in a module of your own, and keep a "
            "number that changes in a buffer. To compile the network, call self.network.compile()"
        ) from None


def _answers(network: Network) -> Tensor:
    with torch.no_grad(), seeded_globals(0):
        return torch.cat(_outputs(network, torch.rand(4, network.input_size).round()), dim=1)


def _loaded_again(network: Network) -> Network:
    weights = network.frozen().weights()
    with naming_errors(f"network {network.name} cannot be saved"):
        saved = safetensors.torch.load(pack_tensors("trial", 1, weights))
    with naming_errors(f"network {network.name} cannot be loaded again"):
        return Network.around(network.architecture, network.players, saved)


def _try_saving(network: Network) -> None:
    if not fits(_loaded_again(network), fingerprint_of(network)):
        raise KozyriError(
            f"network {network.name} gives other outputs when it is built again from its weights, "
            "so its checkpoints would be another network; keep whatever is random or changes in "
            "a parameter, or in a buffer from register_buffer, and draw noise from torch's global "
            "generator"
        )
