"""From a config's keys to a network that is known to train, and its optimisers."""

import copy
import inspect
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ...agents.catalogue import BUILT_IN_NETWORKS
from ...agents.encodings import CARD_ENCODINGS
from ...agents.networks import Architecture, Network
from ...engine.cards import ACTIONS
from ...support.errors import KozyriError
from ...support.imports import blaming, import_object
from ..config import PpoConfig
from .muon import Muon


def architecture_of(config: PpoConfig) -> Architecture:
    name, args = config.network, config.network_args
    if name in BUILT_IN_NETWORKS:
        traits = config.encoding == "cards" or CARD_ENCODINGS.get(config.encoding, False)
        args = {"hidden": list(config.hidden), "activation": "relu", "traits": traits, **args}
    else:  # a checkpoint must stay the same network when a default is edited later
        built = import_object(name, "network")
        with blaming(f"network {name} is no class"):
            own = list(inspect.signature(built).parameters.values())[2:]
        args = {p.name: p.default for p in own if type(p.default) in (bool, int, float, str)} | args
    where, _, kind = name.rpartition(":")
    if where.endswith(".py"):  # so that a checkpoint finds it from any folder
        name = f"{Path(where).expanduser().resolve()}:{kind}"
    return Architecture(config.encoding, name, args, temperature=config.temperature)


def try_out(network: Network, dtype: torch.dtype) -> None:
    """Play and learn on made-up inputs, so that a module's mistakes show before a run begins."""
    inputs = torch.rand(5, network.input_size).round().to(dtype)

    def outputs(rows: int, subject: Network) -> list[torch.Tensor]:
        traits = torch.zeros(rows, ACTIONS, network.trait_count, dtype=torch.int8)
        return list(subject(inputs[:rows], traits, torch.ones(rows, ACTIONS, dtype=torch.bool))[:2])

    with torch.no_grad():  # this also gives lazy layers their sizes
        played = outputs(3, network) + outputs(1, network)
    if not all(tensor.isfinite().all() for tensor in played):
        raise KozyriError(f"network {network.name} gives logits or values that are not finite")
    if dtype == torch.float32 and not torch.allclose(played[0][:1], played[2], 1e-4, 1e-4):
        warnings.warn(
            f"network {network.name} answers differently when a position is alone, so it may mix "
            "the games of a batch; attention layers need batch_first=True",
            stacklevel=2,
        )
    if not any(weight.requires_grad for weight in network.parameters()):
        raise KozyriError(f"network {network.name} has no parameters to train")
    with blaming(f"network {network.name} cannot be copied"):
        twin = copy.deepcopy(network).train()
    log_probabilities, values = outputs(5, twin)
    with blaming(f"network {network.name} cannot be trained"):
        (log_probabilities.mean() + values.mean()).backward()


def optimizers_of(
    model: nn.Module,
    matrices: list[Tensor],
    weight_decay: float,
    dtype: torch.dtype = torch.float32,
) -> list[Optimizer]:
    """Muon for these matrices, which should be those of hidden layers, and Adam for the rest."""
    rest = [p for p in model.parameters() if not any(p is matrix for matrix in matrices)]
    optimizers: list[Optimizer] = [torch.optim.Adam(rest, eps=1e-5, fused=True)] if rest else []
    return [*optimizers, Muon(matrices, weight_decay, dtype)] if matrices else optimizers


def dtype_of(config: PpoConfig, device: torch.device) -> torch.dtype:
    """bfloat16 multiplies several times faster where the hardware has it, and slower elsewhere.

    A user's module may not be written for it, so it has to be asked for there.
    """
    if config.precision != "auto" or config.network not in BUILT_IN_NETWORKS:
        native = config.precision == "bfloat16"
    elif device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
