"""Building a `Network` from a class or a checkpoint, and saving a user's module as one."""

import copy
import dataclasses
import inspect
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import nn

from ..engine.rules import Rules
from ..support.arguments import as_count
from ..support.errors import KozyriError, brief
from ..support.files import PathLike
from ..support.imports import file_of, import_object, naming_errors, spec_of
from ..support.outputs import Kind, check_outputs
from ..support.plain import as_json_data
from .architecture import BUILT_IN_NETWORKS, Architecture, built_in_architecture
from .checkpoint import Checkpoint, save_checkpoint
from .encodings import Encoding, as_encoding
from .encodings.fields import seat_slots
from .finding import find_class
from .network import Network, fingerprint_of, fits, tensors_of
from .trial import check_unmixed

_SAVED = Kind("saved network", rb'\\"moves\\": 0\}')  # so that a run's checkpoint is never replaced


def architecture_of(
    name: str, args: Mapping[str, Any], encoding: Encoding, hidden: Sequence[int] = ()
) -> Architecture:
    if name in BUILT_IN_NETWORKS:
        return built_in_architecture(name, args, encoding, hidden)
    built = import_object(name, "network")
    with naming_errors(f"network {name} is no class"):
        own = list(inspect.signature(built).parameters.values())[2:]
    own = [p for p in own if p.name != "card_features"]  # The encoding decides that.
    # A checkpoint must stay the same network when a default is edited later.
    defaults = {p.name: p.default for p in own if type(p.default) in (bool, int, float, str)}
    where, _, kind = name.rpartition(":")
    # With its file, a checkpoint finds the class from any folder.
    if where.endswith(".py"):
        name = f"{Path(where).expanduser().resolve()}:{kind}"
    file = None if where.endswith(".py") else _file_behind(where, built)
    return Architecture(encoding, name, {**defaults, **args}, file=str(file) if file else None)


def _file_behind(module: str, built: Any) -> Path | None:
    """The file of the module that names a class, which may have imported it from another."""
    return file_of(built if module == "__main__" else sys.modules.get(module, built))


def load_network(checkpoint: Checkpoint, trust_code: bool = False) -> Network:
    shape, path = checkpoint.architecture, checkpoint.path
    if not shape.built_in:
        shape = dataclasses.replace(shape, network=find_class(shape, path, trust_code))
    weights = checkpoint.weights
    try:
        network = Network.around(shape, checkpoint.rules.players, weights)
    except KozyriError as error:
        raise KozyriError(f"{path} cannot be used: {error}") from error.__cause__
    check_unchanged(network, checkpoint)
    return network


def check_unchanged(network: Network, checkpoint: Checkpoint) -> None:
    """Refuse a network that has a checkpoint's weights, and does not give its outputs."""
    try:
        if not fits(network, checkpoint.fingerprint):
            raise KozyriError(
                f"network {network.name} no longer gives the outputs that it gave when it was "
                "saved. Its code has changed, or it keeps something outside its state_dict. Put "
                "the class back as it was. To use the weights in the class as it is now, read them "
                "with safetensors.torch.load_file, and save the module with kozyri.save_network"
            )
    except KozyriError as error:
        raise KozyriError(f"{checkpoint.path} cannot be used: {error}") from error.__cause__


def save_network(
    module: nn.Module,
    path: PathLike,
    game: str,
    players: int | None = None,
    *,
    encoding: str = "cards",
    network_args: Mapping[str, Any] | None = None,
    series: int = 1,
    **rules: Any,
) -> Path:
    """Write a module that was trained elsewhere as a checkpoint, which is an agent like any other.

    The module is first built again from its weights, and is refused if the outputs differ. The
    checkpoint keeps the class's name and not its code, so share it with the class's file, and load
    it with `trust_code`.

    To train on from the file, give the same `ppo.network`, `ppo.network_args` and `ppo.encoding`
    beside `start_from`.

    Args:
        module: It is built as `Module(inputs, players, **network_args)`, and its `forward(x)`
            returns logits (batch, 37) and values (batch, players), by slot. It may have all that a
            module has in training, such as `reads`.
        path: The file to write. It may replace one from `save_network`, but never a run's.
        game: `kryt` or `svoi`.
        players: By default, 2 in `kryt` and 4 in `svoi`.
        encoding: What the module reads, as in `encode`. Under `general`, a module is built with
            `players=11` at every table.
        network_args: What the constructor needs beside `inputs` and `players`, as plain data.
        series: The length of the series that it was trained in. Above 1, its memory lasts from game
            to game in play, and search does not take its values for those of one game.
        **rules: House rules.

    Returns:
        The path of the checkpoint.
    """
    table, path = Rules.of(game, players, **rules), Path(path).expanduser()
    if not isinstance(module, nn.Module):
        raise KozyriError(f"save_network takes a torch.nn.Module, not {brief(module)}")
    check_outputs([(path, _SAVED)])
    args = as_json_data("network_args", dict(network_args or {}))
    shape = architecture_of(spec_of(type(module)), args, as_encoding(encoding))
    shape = dataclasses.replace(shape, series=as_count("series", series, 1))
    advice = "check players, encoding and network_args"
    if (seats := seat_slots(shape.encoding, table.players)) != table.players:
        advice += f" (under {shape.encoding}, a module is built with players={seats} at any table)"
    weights = tensors_of(module, shape.network)
    try:
        rebuilt = Network.around(shape, table.players, weights)
    except KozyriError as error:
        raise KozyriError(f"{advice}: {error}") from error.__cause__

    given = rebuilt.frozen()
    with naming_errors(f"network {shape.network} cannot be copied"):
        given.module = copy.deepcopy(module).cpu().float().eval()
    if not fits(rebuilt, fingerprint_of(given)):
        raise KozyriError(
            f"network {shape.network} gives other outputs when it is built again from its weights; "
            f"{advice}, keep tensors in parameters or buffers, and draw noise from torch's global "
            "generator"
        )
    check_unmixed(rebuilt)
    save_checkpoint(path, rebuilt, table, moves=0)
    return path
