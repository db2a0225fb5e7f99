"""Playing a MaskablePPO model without SB3's `load`, which would run the pickles in the file.

The policy's weights go into our `mlp`. The statistics of `VecNormalize` are in a pickle of their
own, whose values `pickletools` lists without running it. SB3 writes the attributes of a model's
observation space as JSON, so our environments put their table and encoding there.
"""

import base64
import contextlib
import io
import json
import pickle
import pickletools
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..engine.cards import ACTIONS, CARDS
from ..engine.rules import Rules
from ..engine.state import Array
from ..support.errors import KozyriError
from .architecture import Architecture
from .encodings import as_encoding, sizes
from .modules import ACTIVATIONS
from .network import Network

_HIDDEN = re.compile(r"mlp_extractor\.policy_net\.(\d+)\.weight")
_STANDARD = re.compile(
    r"(mlp_extractor\.(policy|value)_net\.\d+|(action|value)_net)\.(weight|bias)"
)

_MAX_STATISTICS_BYTES = 2**24
# The mean error up to which statistics count as the model's. Those that are found were saved with
# it, and those that are named may be from later on. SB3's CheckpointCallback saves them a step
# after the model's last observation, which shows early in training.
_FOUND, _NAMED, _OF_CALLBACK = 0.005, 0.03, 0.25
_MAX_BYTES = 2**29


def load_zip(path: Path, players: int, statistics: Path | None = None) -> Network:
    """The policy in a `.zip` from `MaskablePPO.save`, with its `statistics` if they are named."""
    try:
        _check_zip(path)
        with zipfile.ZipFile(path) as archive:
            data = json.loads(archive.read("data"))
            weights = read_state_dict(archive.read("policy.pth"))
        encoding = _label(data).get("encoding", "raw")
        network = lift_policy(weights, _activation(data), players, encoding)
        if found := _statistics_of(path, data, network.input_size, statistics):
            network.module.register_forward_pre_hook(found.hook)
        return network
    except KozyriError as error:
        raise KozyriError(f"{path}: {error}") from None
    except Exception as error:  # zipfile, zlib, json and torch each fail in ways of their own
        raise KozyriError(f"{path} is damaged or not a MaskablePPO model: {error}") from None


def recorded_table(path: Path) -> Rules | None:
    """The table of the environment that a model was made with, if its file says."""
    with contextlib.suppress(Exception):  # Loading says what is wrong with a damaged file.
        _check_zip(path)
        with zipfile.ZipFile(path) as archive:
            return Rules.from_dict(_label(json.loads(archive.read("data"))))
    return None


def _label(data: dict[str, Any]) -> dict[str, Any]:
    return dict(data.get("observation_space", {}).get("kozyri", {}))


def lift_policy(
    weights: Mapping[str, Tensor], activation: str, players: int, encoding: str = "raw"
) -> Network:
    """A network that plays as the `MlpPolicy` with this state dict does, and shares its memory.

    Its size tells its encoding, unless that is `general` or `rotated`, which is as large as `raw`.
    """
    for name in weights:
        if not _STANDARD.fullmatch(name):
            raise _unsupported(f"it has the extra weights {name!r}")
    lifted = {ours: weights[theirs] for ours, theirs in _names(weights)}
    shapes = [weight.shape for weight in lifted.values() if weight.dim() == 2]
    encodings = map(as_encoding, ("raw", "cards", "matchups", encoding))
    by_size = {sizes(each, players)[0]: each for each in encodings}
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


def _statistics_of(
    path: Path, data: dict[str, Any], size: int, named: Path | None
) -> _Statistics | None:
    """What the model's inputs were scaled by, or None if they were not.

    The model keeps its last observation, which shows whether they were, and by what.
    """
    seen, wrapped = _last_observation(data, size), data.get("_last_original_obs") is not None
    is_raw = not wrapped if seen is None else bool(np.isin(seen[:, :CARDS], (0, 1)).all())

    def fits(file: Path, found: _Statistics | None) -> bool:
        if seen is None or found is None:
            return seen is None or is_raw
        within = _OF_CALLBACK if file.name == _of_callback(path) else _NAMED if named else _FOUND
        return not is_raw and found.error(seen) < within

    if named is not None:
        if not fits(named, found := _read(named, size)):
            raise KozyriError(f"it was not trained with the statistics in {named}")
        return found
    if is_raw:
        return None
    if not wrapped:
        raise KozyriError(
            "its inputs were changed by a wrapper that the file does not hold. Load it with that "
            "wrapper in an agent class of your own, and pass file.py:Name"
        )
    own, shared = _usual_places(path)
    for file in filter(Path.is_file, own if seen is None else own + shared):
        with contextlib.suppress(KozyriError):
            if fits(file, found := _read(file, size)):
                return found
    raise KozyriError(
        "it was trained under VecNormalize, and its own statistics are not beside it. Save them "
        f"with env.save('{own[0].as_posix()}'), or name their file, as in {path}+FILE.pkl"
    )


def _usual_places(model: Path) -> tuple[list[Path], list[Path]]:
    """The files that are named after a model, and those that any model in its folder might own."""
    folder, name = model.parent, model.name.removesuffix(".zip")
    own = f"{name}.pkl", f"{name}_vecnormalize.pkl", f"{name}/vecnormalize.pkl", _of_callback(model)
    shared = "vecnormalize.pkl", "vec_normalize.pkl", "stats.pkl"
    return [folder / each for each in own if each], [folder / each for each in shared]


def _of_callback(model: Path) -> str | None:
    found = re.fullmatch(r"(.*)_(\d+_steps)\.zip", model.name)
    return f"{found[1]}_vecnormalize_{found[2]}.pkl" if found else None


def _last_observation(data: dict[str, Any], size: int) -> Tensor | None:
    if data.get("_last_obs") is None:
        return None
    values = _arguments(base64.b64decode(data["_last_obs"][":serialized:"]))
    flat = max((value for value in values if isinstance(value, bytes | bytearray)), key=len)
    dtype = np.float64 if "f8" in values else np.float32
    return torch.from_numpy(_array(flat, dtype)).float().reshape(-1, size)


def _read(file: Path, size: int) -> _Statistics | None:
    """The statistics in a file from `VecNormalize.save`, or None if it scaled only rewards."""
    with contextlib.suppress(OSError, ValueError, TypeError, IndexError):
        if file.stat().st_size <= _MAX_STATISTICS_BYTES:
            return _statistics_in(_arguments(file.read_bytes()), size)
    raise KozyriError(f"{file} is not what VecNormalize.save writes for its {size} inputs")


def _statistics_in(values: list[Any], size: int) -> _Statistics | None:
    if not _number_after("norm_obs", values):
        return None
    later = values[values.index("obs_rms") :]
    arrays = [v for v in later if isinstance(v, bytes | bytearray) and len(v) == 8 * size]
    mean, variance = (torch.from_numpy(_array(flat, np.float64)) for flat in arrays[:2])
    clip, epsilon = (float(_number_after(key, values)) for key in ("clip_obs", "epsilon"))
    return _Statistics(mean.float(), (variance + epsilon).sqrt().float(), clip)


def _number_after(key: str, values: list[Any]) -> float:
    return next((v for v in values[values.index(key) :] if isinstance(v, float | int)), 0)


def _arguments(pickled: bytes) -> list[Any]:
    """The strings, numbers, booleans and bytes of a pickle, in order."""
    return [
        {"NEWTRUE": True, "NEWFALSE": False}.get(code.name, value)
        for code, value, _ in pickletools.genops(pickled)
        if not code.name.endswith(("PUT", "GET", "FRAME"))
    ]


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
