"""From a class, or from a checkpoint, to a `Network` that is known to work; and back to a file."""

import copy
import dataclasses
import inspect
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...engine.cards import ACTIONS
from ...engine.rules import Rules
from ...support.errors import KozyriError, brief
from ...support.files import PathLike
from ...support.imports import blaming, import_object, spec_of
from ...support.outputs import Kind, check_outputs
from ...support.plain import as_json_data
from ...support.randomness import seeded_globals
from ..catalogue import BUILT_IN_NETWORKS
from ..encodings import CARD_ENCODINGS, Encoding, as_encoding
from ..networks import Architecture, Checkpoint, save_checkpoint
from .network import Network

_SAVED = Kind("saved network", rb'\\"moves\\": 0\}')  # so that a run's checkpoint is never replaced


def architecture_of(
    name: str, args: Mapping[str, Any], encoding: Encoding, hidden: Sequence[int] = ()
) -> Architecture:
    if name in BUILT_IN_NETWORKS:
        traits = encoding == "cards" or CARD_ENCODINGS.get(encoding, False)
        defaults = {"hidden": list(hidden), "activation": "relu", "traits": traits}
    else:  # a checkpoint must stay the same network when a default is edited later
        built = import_object(name, "network")
        with blaming(f"network {name} is no class"):
            own = list(inspect.signature(built).parameters.values())[2:]
        defaults = {p.name: p.default for p in own if type(p.default) in (bool, int, float, str)}
    where, _, kind = name.rpartition(":")
    if where.endswith(".py"):  # so that a checkpoint finds it from any folder
        name = f"{Path(where).expanduser().resolve()}:{kind}"
    return Architecture(encoding, name, {**defaults, **args})


def try_out(network: Network) -> None:
    """Play and learn on made-up inputs, so that a module's mistakes show before a run begins."""
    inputs = torch.rand(5, network.input_size).round()

    def outputs(rows: int, subject: Network) -> list[Tensor]:
        traits = torch.zeros(rows, ACTIONS, network.trait_count, dtype=torch.int8)
        legal = torch.ones(rows, ACTIONS, dtype=torch.bool)
        return list(subject(SimpleNamespace(inputs=inputs[:rows], traits=traits, legal=legal))[:2])

    with torch.no_grad():  # this also gives lazy layers their sizes
        played = outputs(3, network) + outputs(1, network)
    if not all(tensor.isfinite().all() for tensor in played):
        raise KozyriError(f"network {network.name} gives logits or values that are not finite")
    exact = network.precision == torch.float32
    if exact and not torch.allclose(played[0][:1], played[2], 1e-4, 1e-4):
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


def load_network(checkpoint: Checkpoint, trust_code: bool = False) -> Network:
    shape, path = checkpoint.architecture, checkpoint.path
    if not shape.built_in:
        shape = dataclasses.replace(shape, network=_locate(shape.network, path))
        if not trust_code:
            raise KozyriError(
                f"{path} needs the class {shape.network}, and loading it would run that "
                "code. If you trust it, pass --trust-code (in Python, trust_code=True)"
            )
    weights = checkpoint.weights
    try:
        return Network.around(shape, checkpoint.rules.players, weights)
    except KozyriError as error:
        raise KozyriError(f"{path} cannot be used: {error}") from error.__cause__


def save_network(
    module: nn.Module,
    path: PathLike,
    game: str,
    players: int | None = None,
    *,
    encoding: str = "cards",
    network_args: Mapping[str, Any] | None = None,
    **rules: Any,
) -> Path:
    """Write a module that was trained elsewhere as a checkpoint, and return its path.

    network_args: what its constructor needs beside `inputs` and `players`.
    House rules are keywords. The module is built again first, and must give the same outputs.
    """
    table, path = Rules.of(game, players, **rules), Path(path).expanduser()
    if not isinstance(module, nn.Module):
        raise KozyriError(f"save_network takes a torch.nn.Module, not {brief(module)}")
    check_outputs([(path, _SAVED)])
    args = as_json_data("network_args", dict(network_args or {}))
    shape = architecture_of(spec_of(type(module)), args, as_encoding(encoding))
    advice = "check players, encoding and network_args"
    try:
        rebuilt = Network.around(shape, table.players, module.state_dict())
    except KozyriError as error:
        raise KozyriError(f"{advice}: {error}") from error.__cause__

    given = rebuilt.frozen()
    with blaming(f"network {shape.network} cannot be copied"):
        given.module = copy.deepcopy(module).cpu().float().eval()
    with seeded_globals(0):
        seen = (
            torch.rand(8, given.input_size).round().numpy(),
            torch.rand(8, given.memory_size).numpy(),
        )
        pairs = zip(given.evaluate(*seen), rebuilt.evaluate(*seen), strict=True)
    if not all(np.allclose(ours, theirs, 1e-4, 1e-4) for ours, theirs in pairs):
        raise KozyriError(
            f"network {shape.network} gives other outputs when it is built again from its weights; "
            f"{advice}, and keep tensors in parameters or buffers"
        )
    rebuilt.architecture = dataclasses.replace(shape, network=_outside_scripts(shape.network))
    save_checkpoint(path, rebuilt, table, moves=0)
    return path


def _outside_scripts(spec: str) -> str:
    """A script's class by its file, if importing that would not run the whole script again."""
    where, _, name = spec.rpartition(":")
    script = sys.modules["__main__"]
    if where != "__main__" or getattr(script, name, None) is not import_object(spec, "network"):
        return spec
    file = Path(getattr(script, "__file__", ""))
    guarded = file.suffix == ".py" and b"__main__" in file.read_bytes()
    return f"{file.resolve()}:{name}" if guarded else spec


def _locate(spec: str, checkpoint: Path) -> str:
    """The class's file where it was in training, else beside the checkpoint, else here."""
    where, _, name = spec.rpartition(":")
    if not where.endswith(".py"):
        return spec
    file = Path(where)
    places = file, checkpoint.with_name(file.name), Path(file.name)
    return f"{next((place.resolve() for place in places if place.is_file()), file)}:{name}"
