"""The checkpoint format: one safetensors file of weights, whose header holds JSON."""

import dataclasses
import typing
from pathlib import Path
from typing import Any

from ...engine import observation
from ...engine.rules import Rules
from ...support.errors import KozyriError
from ...support.files import write_atomically
from ...support.imports import CODE_SPEC
from ...support.tensors import Tensors, pack_tensors, read_tensors
from ..catalogue import COLDEST
from ..encodings import Encoding
from .architecture import Architecture
from .network import Network

FORMAT, FORMAT_VERSION = "checkpoint", 3


def save_checkpoint(path: Path, network: Network, rules: Rules, moves: int) -> None:
    write_atomically(path, pack_checkpoint(network, rules, moves))


def pack_checkpoint(network: Network, rules: Rules, moves: int) -> bytes:
    return pack_tensors(
        FORMAT,
        FORMAT_VERSION,
        network.weights(),
        **rules.to_dict(),
        observation_version=observation.VERSION,
        architecture=dataclasses.asdict(network.architecture),
        moves=moves,
    )


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """The content of a file. Reading it runs no code, and `network` runs none unless trusted."""

    path: Path
    architecture: Architecture
    weights: Tensors
    rules: Rules
    moves: int  # of training

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        weights, header = read_tensors(path, FORMAT, FORMAT_VERSION)
        try:
            observation.check_version(header["observation_version"])
            fields = header["architecture"]
            shape = _from_version_1(**fields) if header["version"] == 1 else Architecture(**fields)
            if shape.encoding not in typing.get_args(Encoding):
                raise ValueError(f"unknown encoding {shape.encoding!r}")
            if not COLDEST <= shape.temperature <= 1:
                raise ValueError(f"its temperature is not from {COLDEST} to 1")
            if not shape.built_in and not CODE_SPEC.fullmatch(shape.network):
                raise ValueError(f"unknown network {shape.network!r}")
            if shape.built_in and len(dict(shape.args).get("hidden", ())) > len(weights):
                raise ValueError("it has fewer weights than layers")
            return cls(path, shape, weights, Rules.from_dict(header), int(header["moves"]))
        except KeyError as error:
            raise KozyriError(f"{path} is damaged: its header lacks {error}") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise KozyriError(f"{path} cannot be used: {error}") from None

    def network(self, trust_code: bool = False) -> Network:
        shape = self.architecture
        if not shape.built_in:
            shape = dataclasses.replace(shape, network=self._locate(shape.network))
            if not trust_code:
                raise KozyriError(
                    f"{self.path} needs the class {shape.network}, and loading it would run that "
                    "code. If you trust it, pass --trust-code (in Python, trust_code=True)"
                )
        try:
            return Network.around(shape, self.rules.players, self.weights)
        except KozyriError as error:
            raise KozyriError(f"{self.path} cannot be used: {error}") from error.__cause__

    def _locate(self, spec: str) -> str:
        """The class's file where it was in training, else beside the checkpoint, else here."""
        where, _, name = spec.rpartition(":")
        if not where.endswith(".py"):
            return spec
        file = Path(where)
        places = file, self.path.with_name(file.name), Path(file.name)
        return f"{next((place.resolve() for place in places if place.is_file()), file)}:{name}"


def _from_version_1(
    encoding: Any, hidden: Any, activation: Any = "relu", critic: Any = True
) -> Architecture:
    args = {"hidden": hidden, "activation": activation, "traits": encoding == "cards"}
    return Architecture(encoding, "mlp", args, critic)
