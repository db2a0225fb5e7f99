"""The checkpoint format: one safetensors file of weights, whose header holds JSON."""

import dataclasses
import json
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from .. import __version__
from ..engine import observation
from ..engine.errors import KozyriError
from ..engine.files import check_format, write_atomically
from ..engine.rules import Rules
from .encoding import Encoding
from .network import ACTIVATIONS, Architecture, Network

FORMAT, FORMAT_VERSION = "checkpoint", 1


def pack_tensors(kind: str, version: int, tensors: Mapping[str, Tensor], **about: Any) -> bytes:
    header = {"format": kind, "version": version, "kozyri_version": __version__, **about}
    on_cpu = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(on_cpu, {"kozyri": json.dumps(header)})


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the header of a file from `pack_tensors`."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("kozyri", "{}"))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, ValueError, RecursionError) as error:
        raise KozyriError(f"{path} is truncated, damaged or not a {kind}: {error}") from None
    except OSError as error:
        raise KozyriError(f"cannot read {path}: {error}") from None
    if not isinstance(header, dict) or header.get("format") != kind:
        raise KozyriError(f"{path} is a safetensors file, but not a kozyri {kind}")
    check_format(path, kind, header.get("version"), version)
    return tensors, header


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    network: Network
    rules: Rules
    moves: int  # of training

    def save(self, path: Path) -> None:
        content = pack_tensors(
            FORMAT,
            FORMAT_VERSION,
            self.network.state_dict(),
            **self.rules.to_dict(),
            observation_version=observation.VERSION,
            architecture=dataclasses.asdict(self.network.architecture),
            moves=self.moves,
        )
        write_atomically(path, content)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        weights, header = read_tensors(path, FORMAT, FORMAT_VERSION)
        try:
            observation.check_version(header["observation_version"])
            rules = Rules.from_dict(header)
            shape = Architecture(**header["architecture"])
            shape = dataclasses.replace(shape, hidden=tuple(shape.hidden))
            return cls(assemble(shape, rules.players, weights), rules, int(header["moves"]))
        except KeyError as error:
            raise KozyriError(f"{path} is damaged: its header lacks {error}") from None
        except (TypeError, ValueError, RuntimeError) as error:
            raise KozyriError(f"{path} cannot be used: {error}") from None


def assemble(architecture: Architecture, players: int, weights: Mapping[str, Tensor]) -> Network:
    """A network around weights from a file, which is trusted for nothing, its sizes included."""
    if architecture.encoding not in typing.get_args(Encoding):
        raise ValueError(f"unknown encoding {architecture.encoding!r}")
    if architecture.activation not in ACTIVATIONS:
        raise ValueError(f"unknown activation {architecture.activation!r}")
    if not all(weight.isfinite().all() for weight in weights.values()):
        raise ValueError("some weights are not finite")
    with torch.device("meta"):
        network = Network(architecture, players)
    network.load_state_dict({name: w.float() for name, w in weights.items()}, assign=True)
    return network
