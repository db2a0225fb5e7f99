"""Versions 1 and 2 of the resume state, which held one `model` and its optimisers' moments.

Version 1 also stored games as raw rows, and moments by position in place of by name.
"""

import re
from typing import Any

import numpy as np
import torch
from torch import nn

from ..support.errors import KozyriError
from ..support.tensors import Tensors, within
from .trainer import Trainer

_MOMENTS = {"Adam": {"step", "exp_avg", "exp_avg_sq"}, "Muon": {"momentum_buffer"}}


def _layout(fields: str) -> np.dtype[np.void]:
    return np.dtype([tuple(field.split(":")) for field in fields.split()], align=True)


_ROWS = {
    "games": _layout(
        "random:u8 deck:i8 hands:11i8 known:i8 removed:i8 moves:i4 max_moves:i4 holding:i2 "
        "blamed:i2 players:i1 hand_size:i1 remove_old_pile:? take:3i1 trumps:11i1 dealer:i1 "
        "mover:i1 phase:i1 outcome:i1 turned:i1 pile_size:i1 stock_size:i1 pile:36i1 stock:36i1"
    ),
    "seating": _layout(
        "learners:i8 seat:i8 fixed_seat:i8 decisions:i8 empty_deals:i8 moves:i8 outcomes:4i8 "
        "lengths:i8 last_seat:i8 last_decisions:i8 done:?"
    ),
}


def with_named_fields(own: Tensors) -> Tensors:
    """One rank's games, as later versions store them."""
    named = dict(own)
    for name in _ROWS.keys() & own.keys():
        rows = own[name].numpy().view(_ROWS[name])
        for field in rows.dtype.names or ():
            named[f"{name}/{field}"] = torch.from_numpy(rows[field].astype(np.int64))
    return named


def restore_model(trainer: Trainer, state: Tensors) -> None:
    learner: Any = trainer.learner
    section, model, weights = trainer.config.section, _model_of(learner), within("model", state)
    weights = {
        re.sub(r"^network\.(?!module\.)", "network.module.", n): w for n, w in weights.items()
    }
    try:
        model.load_state_dict(weights)
    except RuntimeError:
        keys = " or ".join(
            f"{section}.{key}" for key in ("hidden", "encoding", "critic_sees_cards")
        )
        raise KozyriError(f"it was saved with another {keys}") from None

    names, unread = {w: name for name, w in model.named_parameters()}, within("optimizer", state)
    for number, optimizer in enumerate(learner.optimizers):
        saved = {}
        for place, weight in enumerate(optimizer.param_groups[0]["params"]):
            for prefix in (names[weight], f"{number}/{place}"):
                moments = within(prefix, unread)
                fits = all(
                    t.shape == (() if k == "step" else weight.shape) for k, t in moments.items()
                )
                if fits and moments.keys() == _MOMENTS[type(optimizer).__name__]:
                    saved[place] = {key: unread.pop(f"{prefix}/{key}") for key in moments}
        optimizer.load_state_dict({**optimizer.state_dict(), "state": saved})
    if unread:
        raise KozyriError(f"it was saved with another {section}.optimizer")


def _model_of(learner: Any) -> nn.Module:
    """The learner's modules, under the names that they had."""
    if not hasattr(learner, "critic"):
        return getattr(learner, "policy", learner.network)  # type: ignore[no-any-return]
    layers = dict(learner.critic.named_children()) if learner.critic else {}
    return nn.ModuleDict({"network": learner.network, **layers})
