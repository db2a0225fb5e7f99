"""Version 1 of the resume state, which stored games as raw rows and moments by position."""

import re

import numpy as np

from ...support.errors import KozyriError
from ...support.tensors import Tensors
from .base import Learner
from .saving import tensor_of, trained_weights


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


def from_version_1(learner: Learner, old: Tensors) -> Tensors:
    weights = {
        f"optimizer/{learner.optimizers.index(optimizer)}/{place}": name
        for optimizer, place, name, _ in trained_weights(learner)
    }
    state = {}
    for name, tensor in old.items():
        owner, _, last = name.rpartition("/")
        if name.startswith("optimizer/"):
            if owner not in weights:
                raise KozyriError("it was saved with another ppo.optimizer, hidden or critic")
            state[f"optimizer/{weights[owner]}/{last}"] = tensor
        elif name.startswith("rank/") and last in _ROWS:
            rows = tensor.numpy().view(_ROWS[last])
            state |= {f"{name}/{field}": tensor_of(rows[field]) for field in rows.dtype.names or ()}
        else:
            state[re.sub(r"^model/network\.", "model/network.module.", name)] = tensor
    return state
