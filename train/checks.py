"""Mistakes in a user's class that would pass in silence, or show far from their cause."""

import difflib
import inspect
import warnings
from typing import Any

import torch
from torch import Tensor

from ..nn.network import Network
from ..support.errors import KozyriError, brief

_HOOKS = "setup", "learn", "after_batch", "loss", "rewards", "new_network", "Options"


def check_class(cls: Any, bases: list[Any]) -> None:
    own, name = vars(cls), cls.__name__
    for base in bases:
        if not (isinstance(cls.Options, type) and issubclass(cls.Options, base.Options)):
            raise KozyriError(f"{name}.Options must be a subclass of {base.__name__}.Options")
    if "__init__" in own:
        _warn(f"{name} has an __init__; make attributes in setup(self), or they may go untrained")

    used = {word for f in own.values() if inspect.isfunction(f) for word in f.__code__.co_names}
    missing = {hook.lower(): hook for hook in _HOOKS if hasattr(cls, hook) and hook not in own}
    for unused in (word for word in own if word[0] != "_" and word not in {*used, *_HOOKS}):
        close = difflib.get_close_matches(unused.lower(), missing, 1, 0.85)
        for meant in close or [hook for hook in missing if unused.lower().endswith(hook)]:
            _warn(f"{name}.{unused} is not used in training; did you mean {missing[meant]}?")


def checked_network(network: object) -> Network:
    if not isinstance(network, Network):
        raise KozyriError(
            "self.network must come from self.new_network(); name a module of your own in the "
            "option network"
        )
    return network


def check_heads(network: Network, parameters: list[Tensor]) -> None:
    heads = {p for p in parameters if p.shape[1:] == (network.feature_size,)}
    if heads - set(network.parameters()) and not getattr(network.module, "critic_features", 0):
        _warn(
            f"network {network.name} sets no critic_features, so outputs.features are its inputs, "
            "and a head that reads them teaches it nothing"
        )


def checked_loss(loss: object) -> Tensor:
    if isinstance(loss, Tensor) and loss.numel() != 1:
        raise KozyriError(f"loss must return a scalar, and it gave the shape {tuple(loss.shape)}")
    if not (isinstance(loss, Tensor) and loss.requires_grad):
        raise KozyriError(f"loss must return a scalar tensor with a gradient, not {brief(loss)}")
    return loss


def check_changed(before: Network, after: Network, spec: str) -> None:
    if all(map(torch.equal, before.parameters(), after.frozen().parameters())):
        _warn(f"{spec} never changed self.network, which is what its checkpoints hold")


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=4)
