"""The file `resume.state`: a trainer's tensors and the config they belong to, under a checksum."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from ..support.errors import KozyriError
from ..support.files import write_atomically
from ..support.tensors import Tensors, pack_tensors, read_tensors
from .config.resolve import load_config
from .config.schema import Config

STATE_FILE = "resume.state"
_FORMAT, _VERSION = "resume state", 3


@dataclass(frozen=True)
class Saved:
    tensors: Tensors
    config: Config | None  # version 1 did not store it


def save_state(run: Path, tensors: Tensors, config: Config) -> None:
    data = config.as_data()
    checksum = _checksum(tensors, _VERSION, data)
    content = pack_tensors(_FORMAT, _VERSION, tensors, config=data, checksum=checksum)
    write_atomically(run / STATE_FILE, content)


def load_state(run: Path) -> Saved:
    path = run / STATE_FILE
    tensors, header = read_tensors(path, _FORMAT, _VERSION)
    if header["version"] == 1 and "checksum" not in header:
        sound = "moves" in tensors and all(tensor.isfinite().all() for tensor in tensors.values())
    else:
        sound = header.get("checksum") == _checksum(
            tensors, header["version"], header.get("config")
        )
    if not sound:
        raise KozyriError(
            f"{path} is damaged: its content fails its checksum. The checkpoints are not affected; "
            f"begin a new run from the latest with start_from={run}"
        )
    return Saved(tensors, load_config(header["config"]) if "checksum" in header else None)


def _checksum(tensors: Tensors, version: int, config: Any) -> str:
    total = hashlib.sha256(json.dumps([version, config]).encode())
    for name, tensor in sorted(tensors.items()):
        total.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        if tensor.numel():
            total.update(tensor.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes())
    return total.hexdigest()
