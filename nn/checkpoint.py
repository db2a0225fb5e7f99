"""The checkpoint format: one safetensors file of weights, whose header holds JSON."""

import dataclasses
import functools
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..engine import observation
from ..engine.rules import Rules
from ..engine.state import Array
from ..support.errors import KozyriError
from ..support.files import write_atomically
from ..support.imports import CODE_SPEC
from ..support.migrations import latest, migrate
from ..support.tensors import Tensors, open_tensors, pack_tensors, read_tensors
from .architecture import COLDEST, Architecture, Fingerprint, Playable
from .compiled import CompiledNetwork
from .encodings import Encoding
from .lineage import UNKNOWN, Lineage

FORMAT = "checkpoint"


def save_checkpoint(
    path: Path,
    network: Playable,
    rules: Rules,
    moves: int,
    others: Sequence[Rules] = (),
    lineage: Lineage = UNKNOWN,
) -> None:
    write_atomically(path, pack_checkpoint(network, rules, moves, others, lineage))


def pack_checkpoint(
    network: Playable,
    rules: Rules,
    moves: int,
    others: Sequence[Rules] = (),
    lineage: Lineage = UNKNOWN,
) -> bytes:
    """`others` are the further tables that it was trained at."""
    about = {
        "other_tables": [table.to_dict() for table in others],
        "fingerprint": network.fingerprint(),
        "lineage": None if lineage == UNKNOWN else lineage.to_dict(),
    }
    return pack_tensors(
        FORMAT,
        latest(FORMAT),
        network.weights(),
        **rules.to_dict() | {key: value for key, value in about.items() if value},
        observation_version=observation.VERSION,
        architecture=dataclasses.asdict(network.architecture),
        moves=moves,
    )


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """The content of a file. Reading it runs no code."""

    path: Path
    architecture: Architecture
    rules: Rules
    moves: int  # of training
    other_tables: list[Rules]  # that it was trained at
    fingerprint: Fingerprint | None
    lineage: Lineage
    arrays: dict[str, Array]  # its float32 weights
    complete: bool  # whether it has no others

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        with open_tensors(path, FORMAT, "np") as (file, header):
            names = file.keys()
            plain = (name for name in names if file.get_slice(name).get_dtype() == "F32")
            arrays = {name: file.get_tensor(name).copy() for name in plain}
        migrate(FORMAT, header.get("version"), header, path)
        try:
            observation.check_version(header["observation_version"])
            shape = Architecture(**header["architecture"])
            if shape.encoding not in typing.get_args(Encoding):
                raise ValueError(f"unknown encoding {shape.encoding!r}")
            if not COLDEST <= shape.temperature <= 1:
                raise ValueError(f"its temperature is not from {COLDEST} to 1")
            if type(shape.series) is not int or shape.series < 1:
                raise ValueError("its series is no number of games")
            if not shape.built_in and not CODE_SPEC.fullmatch(shape.network):
                raise ValueError(f"unknown network {shape.network!r}")
            if not isinstance(shape.file, str | None):
                raise TypeError("the name of its network's file is no text")
            if not isinstance(shape.args, dict):
                raise TypeError("its network's arguments have no names")
            if shape.built_in:
                shape.check_sizes()
                if len(shape.args.get("hidden", ())) > len(names):
                    raise ValueError("it has fewer weights than layers")
            others = [Rules.from_dict(table) for table in header.get("other_tables", ())]
            rules = Rules.from_dict(header)
            lineage = Lineage.from_dict(header["lineage"]) if "lineage" in header else UNKNOWN
            lineage |= Lineage.at([rules, *others])
            about = rules, int(header["moves"]), others, _fingerprint(header), lineage
            return cls(path, shape, *about, arrays, len(arrays) == len(names))
        except KeyError as error:
            raise KozyriError(f"{path} is damaged: its header lacks {error}") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise KozyriError(f"{path} cannot be used: {error}") from None

    @functools.cached_property
    def weights(self) -> Tensors:
        """All of them, for torch."""
        return read_tensors(self.path, FORMAT)[0]

    def compiled(self) -> CompiledNetwork | None:
        """None for a network that needs torch."""
        about = self.architecture, self.rules.players
        return CompiledNetwork.of(*about, self.arrays) if self.complete else None


def _fingerprint(header: dict[str, Any]) -> Fingerprint | None:
    if (found := header.get("fingerprint")) is None:
        return None
    return {name: np.array(found[name], float).tolist() for name in ("logits", "values")}
