"""Playing a MaskablePPO model without SB3's `load`, which would run the pickles in the file.

The policy's weights go into our `mlp`. The statistics of `VecNormalize` are in a pickle of their
own, whose values `pickletools` lists without running it.
"""

import base64
import contextlib
import io
import itertools
import json
import pickle
import pickletools
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..engine.cards import ACTIONS, CARDS
from ..engine.state import Array
from ..support.errors import KozyriError
from .architecture import Architecture
from .encodings import Encoding, sizes
from .modules import ACTIVATIONS
from .network import Network

_HIDDEN = re.compile(r"mlp_extractor\.policy_net\.(\d+)\.weight")
_STANDARD = re.compile(
    r"(mlp_extractor\.(policy|value)_net\.\d+|(action|value)_net)\.(weight|bias)"
)

_MAX_STATISTICS_BYTES, _MAX_FILES = 2**24, 200
_MATCH = 0.005  # the mean error at which statistics count as those of the model
_MAX_BYTES = 2**29


def load_zip(path: Path, players: int) -> Network:
    """The policy in a `.zip` from `MaskablePPO.save`."""
    try:
        _check_zip(path)
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data"))
            weights = read_state_dict(archive.read("policy.pth"))
        network = lift_policy(weights, _activation(data), players)
        normalise_as_trained(network, path, data)
        return network
    except KozyriError as error:
        raise KozyriError(f"{path}: {error}") from None
    except Exception as error:  # zipfile, zlib, json and torch each fail in ways of their own
        raise KozyriError(f"{path} is damaged or not a MaskablePPO model: {error}") from None


def lift_policy(weights: Mapping[str, Tensor], activation: str, players: int) -> Network:
    """A network that plays as the `MlpPolicy` with this state dict does, and shares its memory."""
    for name in weights:
        if not _STANDARD.fullmatch(name):
            raise _unsupported(f"it has the extra weights {name!r}")
    lifted = {ours: weights[theirs] for ours, theirs in _names(weights)}
    shapes = [weight.shape for weight in lifted.values() if weight.dim() == 2]
    encodings: tuple[Encoding, ...] = "raw", "cards", "matchups"
    by_size = {sizes(encoding, players)[0]: encoding for encoding in encodings}
    if shapes[0][1] not in by_size or shapes[-1][0] != ACTIONS:
        raise KozyriError(
            f"the policy has {shapes[0][1]} inputs and {shapes[-1][0]} actions, but a table of "
            f"{players} players needs {' or '.join(map(str, by_size))} and {ACTIONS}"
        )
    args = {"hidden": [s[0] for s in shapes[:-1]], "activation": activation, "traits": False}
    return Network.around(Architecture(by_size[shapes[0][1]], "mlp", args, False), players, lifted)


def _names(weights: Mapping[str, Tensor]) -> list[tuple[str, str]]:
    """What a checkpoint of `mlp` calls each weight of the policy, and what SB3 does."""
    numbers = sorted(int(found[1]) for name in weights if (found := _HIDDEN.fullmatch(name)))
    layers = [(f"layers.{i}", f"mlp_extractor.policy_net.{n}") for i, n in enumerate(numbers)]
    return [
        (f"{ours}.{part}", f"{theirs}.{part}")
        for ours, theirs in [*layers, ("head", "action_net")]
        for part in ("weight", "bias")
    ]


def _activation(data: dict[str, Any]) -> str:
    """SB3 writes a readable form beside each pickle. Only that form is looked at."""
    module = data["policy_class"].get("__module__")
    if module != "sb3_contrib.common.maskable.policies":
        raise _unsupported(f"its policy class comes from {module!r}")
    options = data.get("policy_kwargs", {})
    extractor = str(options.get("features_extractor_class", ""))
    if extractor and "stable_baselines3.common.torch_layers.FlattenExtractor" not in extractor:
        raise _unsupported(f"it has the features extractor {extractor}")
    written = str(options.get("activation_fn", "<class 'torch.nn.modules.activation.Tanh'>"))
    found = re.fullmatch(r"<class 'torch\.nn\.modules\.activation\.(\w+)'>", written)
    if not found or found[1].lower() not in ACTIVATIONS:
        raise _unsupported(f"its activation {written} is not one of {', '.join(ACTIVATIONS)}")
    return found[1].lower()


def _unsupported(reason: str) -> KozyriError:
    return KozyriError(
        f"only MaskablePPO's standard MlpPolicy can be rebuilt without unpickling, and {reason}. "
        "If you trust the file, load it in an agent class of your own and pass file.py:Name"
    )


class _Statistics(NamedTuple):
    """The mean and deviation of each input, (inputs,), by which `VecNormalize` scaled it."""

    mean: Tensor
    deviation: Tensor
    clip: float

    def apply(self, inputs: Tensor) -> Tensor:
        return ((inputs - self.mean) / self.deviation).clamp(-self.clip, self.clip)

    def hook(self, _: Any, arguments: tuple[Tensor]) -> Tensor:
        return self.apply(*arguments)

    def error(self, seen: Tensor) -> float:
        """How far the first plane of `seen` is from what 0 or 1 would have become."""
        gaps = [(self.apply(torch.full_like(seen, flag)) - seen).abs() for flag in (0, 1)]
        return float(torch.minimum(*gaps)[:, :CARDS].mean().nan_to_num(1))


def normalise_as_trained(network: Network, path: Path, data: dict[str, Any]) -> None:
    """If the model in `path` saw normalised inputs, give them to its network too, or else warn.

    SB3 keeps the statistics in a file of their own, under any name. The right one is that which
    explains the last observation in the model's `data`.
    """
    if data.get("_last_original_obs") is None:
        return
    if data.get("_last_obs") is not None:
        pickled = base64.b64decode(data["_last_obs"][":serialized:"])
        flat = max((v for v in _arguments(pickled) if isinstance(v, bytes | bytearray)), key=len)
        seen = torch.from_numpy(_array(flat, np.float32)).reshape(-1, network.input_size)
        if np.isin(seen[:, :CARDS], (0, 1)).all():
            return  # the rewards alone were normalised
        best = min(_nearby(path, network.input_size), key=lambda s: s.error(seen), default=None)
        if best is not None and best.error(seen) < _MATCH:
            network.module.register_forward_pre_hook(best.hook)
            return
    warnings.warn(
        f"{path} was trained under VecNormalize, and its statistics are not beside it. It gets raw "
        "inputs, and will play worse than it can. Save them in its folder: env.save('stats.pkl')",
        stacklevel=2,
    )


def _nearby(path: Path, size: int) -> Iterator[_Statistics]:
    """The statistics in each pickle that lies in the model's folder, or in one below it."""
    files = itertools.chain(*(sorted(path.parent.glob(p)) for p in ("*.pkl", "*/*.pkl")))
    for file in itertools.islice(files, _MAX_FILES):
        with contextlib.suppress(OSError, ValueError, TypeError, IndexError):  # some other pickle
            if file.is_file() and file.stat().st_size <= _MAX_STATISTICS_BYTES:
                yield _read(_arguments(file.read_bytes()), size)


def _read(values: list[Any], size: int) -> _Statistics:
    later = values[values.index("obs_rms") :]
    arrays = [v for v in later if isinstance(v, bytes | bytearray) and len(v) == 8 * size]
    mean, variance = (torch.from_numpy(_array(flat, np.float64)) for flat in arrays[:2])
    clip, epsilon = (
        float(next((v for v in values[values.index(key) :] if isinstance(v, float | int)), 0))
        for key in ("clip_obs", "epsilon")
    )
    return _Statistics(mean.float(), (variance + epsilon).sqrt().float(), clip)


def _arguments(pickled: bytes) -> list[Any]:
    """The strings, numbers and bytes of a pickle, in order."""
    codes = pickletools.genops(pickled)
    return [value for code, value, _ in codes if not code.name.endswith(("PUT", "GET", "FRAME"))]


def _array(data: bytes | bytearray, dtype: type) -> Array:
    return np.frombuffer(bytearray(data), dtype)


def read_state_dict(data: bytes) -> dict[str, Tensor]:
    """The tensors in a file from `torch.save`. Torch refuses a file that would run other code."""
    _check_zip(io.BytesIO(data))
    try:
        tensors: dict[str, Tensor] = torch.load(io.BytesIO(data), "cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise KozyriError("its weights are damaged, or hold more than tensors") from None
    _check_size(sum(tensor.nbytes for tensor in tensors.values()))  # A view can repeat its values.
    return tensors


def _check_zip(file: Path | io.BytesIO) -> None:
    with zipfile.ZipFile(file) as archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()))


def _check_size(size: int) -> None:
    if size > _MAX_BYTES:
        raise KozyriError(f"it unpacks to more than {_MAX_BYTES:,} bytes")
