"""Lifting the policy out of a MaskablePPO model, without SB3's `load`, which unpickles."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from ...engine.cards import ACTIONS
from ...support.errors import KozyriError
from ..encodings import Encoding, sizes
from ..networks import Architecture
from .built_in import ACTIVATIONS
from .network import Network
from .normalised import normalise_as_trained
from .state_dict import open_zip, read_state_dict

_HIDDEN = re.compile(r"mlp_extractor\.policy_net\.(\d+)\.weight")
_STANDARD = re.compile(
    r"(mlp_extractor\.(policy|value)_net\.\d+|(action|value)_net)\.(weight|bias)"
)


def load_zip(path: Path, players: int) -> Network:
    """The policy in a `.zip` from `MaskablePPO.save`."""
    try:
        with open_zip(path) as archive:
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
