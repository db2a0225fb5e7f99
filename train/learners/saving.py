"""A learner as named tensors, and back. A field that an older state lacks keeps its fresh value."""

import json
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ...agents.networks import Network
from ...engine.cards import ACTIONS
from ...engine.soundness import is_playable, other_rule
from ...engine.state import Array
from ...support.errors import KozyriError
from ...support.plain import from_plain, to_plain
from ...support.tensors import Tensors, under, within
from .base import Learner

_MOMENTS = {"Adam": {"step", "exp_avg", "exp_avg_sq"}, "Muon": {"momentum_buffer"}}


def capture(learner: Learner) -> Tensors:
    """A copy of all that the rest of the run depends on. All ranks must call this together."""
    state = {"moves": torch.tensor(learner.moves), **under("model", learner.model.state_dict())}
    for optimizer, _, name, weight in trained_weights(learner):
        state |= under(f"optimizer/{name}", optimizer.state.get(weight, {}))
    for index, snapshot in enumerate(learner.pool.snapshots):
        state |= under(f"snapshot/{index}", snapshot.weights())

    arrays = {**_arrays(learner), "log": learner.games.log}
    own = {name: tensor_of(array) for name, array in arrays.items() if array.size}
    own["random"] = _json(learner.random.bit_generator.state)
    own["memories"] = _json(dict(_memories(learner)))
    packed, team = safetensors.torch.save(own), learner.team
    for rank in range(team.size):
        state |= under(f"rank/{rank}", safetensors.torch.load(team.share(packed, sender=rank)))
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in state.items()}


def restore(learner: Learner, state: Tensors) -> None:
    """Go on from `state`. A rank that it does not know keeps its fresh games."""
    learner.moves = int(state["moves"])
    own = within(f"rank/{learner.team.rank}", state)
    if own:
        _restore_games(learner, own)
    try:
        learner.model.load_state_dict(within("model", state))
    except RuntimeError:
        raise _changed(learner, "hidden", "encoding", "critic_sees_cards") from None
    _restore_optimizers(learner, state)

    saved, shape = within("snapshot", state), learner.policy().architecture
    learner.pool.snapshots = [
        Network.around(shape, learner.rules.players, within(str(index), saved))
        for index in sorted({int(name.partition("/")[0]) for name in saved})
    ]
    if own:
        learner.random.bit_generator.state = _unjson(own["random"])
    if "memories" in own:
        _restore_memories(learner, _unjson(own["memories"]))


def trained_weights(learner: Learner) -> Iterator[tuple[Any, int, str, Tensor]]:
    """Each weight with its optimiser, its place there, and its name."""
    names = {weight: name for name, weight in learner.model.named_parameters()}
    for optimizer in learner.optimizers:
        weights = (weight for group in optimizer.param_groups for weight in group["params"])
        for place, weight in enumerate(weights):
            yield optimizer, place, names[weight], weight


def tensor_of(array: Array) -> Tensor:
    """A copy, with unsigned 64-bit numbers as signed ones, which every safetensors can store."""
    return torch.tensor(array.astype(np.int64 if array.dtype == np.uint64 else array.dtype))


def _arrays(learner: Learner) -> dict[str, Array]:
    games = learner.games
    arrays = {"deals": games.deals, **learner.carried()}
    for prefix, records in (("games", games.states), ("seating", games.seating)):
        arrays |= {f"{prefix}/{field}": records[field] for field in records.dtype.names or ()}
    return arrays


def _restore_games(learner: Learner, own: Tensors) -> None:
    games, rules = learner.games, learner.rules
    for name, array in _arrays(learner).items():
        if name in own:
            if own[name].shape != array.shape:
                raise _changed(learner, "games")
            array[...] = own[name].numpy()
    if rule := other_rule(rules, games.states):
        key = rule if rule in ("game", "players") else f"rules.{rule}"
        raise KozyriError(f"it was saved with another {key}")
    if not all(is_playable(rules, game) for game in games.states):
        raise KozyriError("it is damaged: one of its games cannot arise in play")
    if not games.is_seated():
        raise KozyriError("it is damaged, or was saved with other pool.opponents")

    log = own["log"].numpy() if "log" in own else games.log[:, :0]
    if games.log.shape[2]:
        whole = (
            log.shape[::2] == games.log.shape[::2] and log.shape[1] > games.states["moves"].max()
        )
        if not whole or not 0 <= log.min() <= log.max() < ACTIONS:
            raise KozyriError("it lacks the games' moves, which an agent in pool.opponents needs")
        games.log = log.copy()


def _restore_optimizers(learner: Learner, state: Tensors) -> None:
    found: dict[Any, dict[int, Tensors]] = {optimizer: {} for optimizer in learner.optimizers}
    for optimizer, place, name, weight in trained_weights(learner):
        if moments := within(f"optimizer/{name}", state):
            fits = all(t.shape == (() if k == "step" else weight.shape) for k, t in moments.items())
            if not fits or moments.keys() != _MOMENTS.get(type(optimizer).__name__, moments.keys()):
                raise _changed(learner, "optimizer")
            found[optimizer][place] = moments
    for optimizer, saved in found.items():
        optimizer.load_state_dict({**optimizer.state_dict(), "state": saved})


def _memories(learner: Learner) -> Iterator[tuple[int, Any]]:
    """The opponents' memories in each game: plain data, or None where that cannot hold them."""
    games = learner.games
    for row in games.rows.tolist() if games.log.shape[2] else ():
        try:
            yield row, to_plain(games.memories(row))
        except (TypeError, RecursionError):
            yield row, None


def _restore_memories(learner: Learner, saved: dict[str, Any]) -> None:
    games = learner.games
    for row in games.rows.tolist():
        games.memories(row).clear()
        games.memories(row).update(from_plain(saved.get(str(row))) or {})
    if lost := [int(row) for row, memories in saved.items() if memories is None]:
        warnings.warn(
            f"an opponent keeps more than plain data in turn.memory, so {len(lost)} games are "
            "dealt again, and this resume is not exact",
            stacklevel=2,
        )
        learner.pool.begin_batch(learner.policy(), learner.random)
        games.reset(int(learner.random.integers(2**63)), rows=np.array(lost))


def _changed(learner: Learner, *keys: str) -> KozyriError:
    named = " or ".join(f"{learner.config.algorithm}.{key}" for key in keys)
    return KozyriError(f"it was saved with another {named}")


def _json(data: Any) -> Tensor:
    return torch.frombuffer(bytearray(json.dumps(data).encode()), dtype=torch.uint8)


def _unjson(tensor: Tensor) -> Any:
    return json.loads(tensor.numpy().tobytes())
