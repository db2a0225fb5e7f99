"""The resume state: all that the rest of a run depends on, as named tensors, and its file."""

import hashlib
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ..engine.cards import ACTIONS
from ..engine.state import Array, is_playable, other_rule
from ..nn.lineage import UNKNOWN, Lineage
from ..nn.network import Network
from ..nn.trial import check_unaltered
from ..support.errors import KozyriError
from ..support.files import write_atomically
from ..support.migrations import latest, migrate
from ..support.migrations.memories import old_opponents
from ..support.migrations.states import restore_old_learner
from ..support.saver import Saver, UnsavableError
from ..support.tensors import Tensors, pack_tensors, read_tensors, under, within
from .config.resolve import load_config, migrated
from .config.schema import VERSION, Config
from .trainer import Trainer

STATE_FILE, _FORMAT = "resume.state", "resume state"


class ResumeState(NamedTuple):
    tensors: Tensors
    config: Config  # that it was saved under


def save_state(run: Path, tensors: Tensors, config: Config) -> None:
    data, version = config.as_data(), latest(_FORMAT)
    checksum = _checksum(tensors, version, data)
    content = pack_tensors(_FORMAT, version, tensors, config=data, checksum=checksum)
    write_atomically(run / STATE_FILE, content)


def load_state(run: Path) -> ResumeState:
    path = run / STATE_FILE
    tensors, header = read_tensors(path, _FORMAT)
    version = header.get("version")
    intact = header.get("checksum") == _checksum(tensors, version, header.get("config"))
    migrate(_FORMAT, version, state := {**header, "tensors": tensors, "intact": intact}, path)
    if not state["intact"]:
        raise KozyriError(
            f"{path} is damaged: its content fails its checksum. The checkpoints are not affected; "
            f"begin a new run from the latest with start_from={run}"
        )
    return ResumeState(tensors, load_config(migrated(state["config"], str(path), VERSION)))


def capture(trainer: Trainer) -> Tensors:
    """A copy of the trainer's state. All ranks must call this together."""
    state = {"moves": torch.tensor(trainer.moves), **under("start", _copies(trainer.first_weights))}
    state["seconds"] = torch.tensor(trainer.seconds, dtype=torch.float64)
    state["lineage"] = _json(trainer.lineage.to_dict())
    pool, ranks = trainer.pool, trainer.distributed
    state |= _weights_of(pool.snapshots)

    arrays = {**_arrays(trainer), "log": trainer.practice.log}
    own = {name: _tensor_of(array) for name, array in arrays.items() if array.size}
    own["random"] = _bytes(Saver(trainer.random).save())
    own["precision"] = _json(trainer.learner_state.precision)
    with ranks.together(), trainer.naming_errors("could not be saved", passing=UnsavableError):
        own["opponents"] = _bytes(Saver(None).save(trainer.practice.save_opponents()))
        for index, opponent in trainer.opponent_states.items():
            own[f"opponent/{index}"] = _bytes(opponent.save())
        own["learner"] = _bytes(trainer.learner_state.save())
        own |= _modules_of(pool.snapshots)
        if pool.in_series:  # Each rank draws its own, which may be among the snapshots no more.
            own |= under("past/weights", _weights_of(pool.in_series))
            own |= under("past/modules", _modules_of(pool.in_series))
    if ranks.size == 1:
        return state | under("rank/0", own)
    packed = safetensors.torch.save(own)
    for rank in range(ranks.size):
        state |= under(f"rank/{rank}", safetensors.torch.load(ranks.share(packed, sender=rank)))
    return state


def restore(trainer: Trainer, state: Tensors) -> None:
    """Go on from `state`. A new rank keeps its fresh games, and gets the first rank's learner."""
    trainer.moves, trainer.seconds = int(state["moves"]), float(state.get("seconds", 0))
    if "lineage" in state:
        trainer.lineage |= Lineage.from_dict(_unjson(state["lineage"]))
    elif trainer.config.start_from:  # The parent may have changed or gone since.
        trainer.lineage |= UNKNOWN
    own = within(f"rank/{trainer.distributed.rank}", state)
    if own:
        _restore_games(trainer, own)
    source, fresh = own or within("rank/0", state), Saver(trainer.random).save()
    for index, opponent in trainer.opponent_states.items():
        if f"opponent/{index}" in source:
            opponent.load(_view(source[f"opponent/{index}"]), trainer.device)
    if "learner" in source:
        trainer.learner_state.restore(_view(source["learner"]), _unjson(source["precision"]))
    else:
        restore_old_learner(trainer.learner, trainer.learner_state.saver.named, state | source)
    if "learner" in own or not own:
        Saver(trainer.random).load(_view(own["random"]) if own else fresh)

    trainer.pool.snapshots = _snapshots_in(trainer, state, source)
    if weights := within("past/weights", source):
        trainer.pool.play_in_series(_snapshots_in(trainer, weights, within("past/modules", source)))
    if own:
        _restore_opponents(trainer, own)


def rehearse(trainer: Trainer) -> None:
    """Train on one batch and take it back, so that a class's mistakes show before a run begins."""
    before = capture(trainer)
    trainer.train_batch(0)
    check_unaltered(trainer.policy().uncompiled())
    after = capture(trainer)
    with trainer.naming_errors("could not be resumed", "setup"):
        restore(trainer, after)
        restore(trainer, before)


def _weights_of(snapshots: list[Network]) -> Tensors:
    state = {"temperatures": _json([snapshot.temperature for snapshot in snapshots])}
    for index, snapshot in enumerate(snapshots):
        state |= under(f"snapshot/{index}", _copies(snapshot.weights()))
    return state


def _modules_of(snapshots: list[Network]) -> Tensors:
    """A user's module may have more state than its weights."""
    return {
        f"snapshot/{index}": _bytes(Saver(snapshot.module).save())
        for index, snapshot in enumerate(snapshots)
        if not snapshot.architecture.built_in
    }


def _snapshots_in(trainer: Trainer, weights: Tensors, modules: Tensors) -> list[Network]:
    """The networks that `_weights_of` and `_modules_of` were given."""
    saved, shape = within("snapshot", weights), trainer.policy().architecture
    temperatures = _unjson(weights["temperatures"]) if "temperatures" in weights else []
    snapshots = []
    for index in sorted({int(name.partition("/")[0]) for name in saved}):
        snapshot = Network.around(shape, trainer.rules.players, within(str(index), saved))
        snapshot.temperature = temperatures[index] if temperatures else shape.temperature
        if (more := modules.get(f"snapshot/{index}")) is not None:
            Saver(snapshot.module).load(_view(more))
        snapshots.append(snapshot)
    return snapshots


def _checksum(tensors: Tensors, version: object, config: Any) -> str:
    total = hashlib.sha256(json.dumps([version, config]).encode())
    for name, tensor in sorted(tensors.items()):
        total.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        if tensor.numel():
            total.update(tensor.contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return total.hexdigest()


def _copies(tensors: Tensors) -> Tensors:
    dense = torch.contiguous_format
    return {
        name: t.detach().to("cpu", copy=True, memory_format=dense) for name, t in tensors.items()
    }


def _tensor_of(array: Array) -> Tensor:
    """A copy, with unsigned 64-bit numbers as signed ones, which every safetensors can store."""
    return torch.tensor(array.astype(np.int64 if array.dtype == np.uint64 else array.dtype))


def _arrays(trainer: Trainer) -> dict[str, Array]:
    games = trainer.practice
    arrays = {"deals": games.deals, **trainer.games._carried()}
    for prefix, records in (("games", games.states), ("seating", games.seating)):
        arrays |= {f"{prefix}/{field}": records[field] for field in records.dtype.names or ()}
    return arrays


def _restore_games(trainer: Trainer, own: Tensors) -> None:
    """Compiled code checks no bounds, so a game that cannot arise in play is refused here."""
    games = trainer.practice
    for name, array in _arrays(trainer).items():
        if name in own:
            if own[name].shape != array.shape:
                raise KozyriError(f"it was saved with another {trainer.config.section}.games")
            array[...] = own[name].numpy()
    for row, rules in enumerate(games.tables):
        if rule := other_rule(rules, games.states[row : row + 1]):
            key = rule if rule in ("game", "players") else f"rules.{rule}"
            raise KozyriError(f"it was saved with another {key}")
        if not is_playable(rules, games.states[row]):
            raise KozyriError("it is damaged: one of its games cannot arise in play")
    if not games.is_seated():
        raise KozyriError("it is damaged, or was saved with other pool.opponents")

    log = own["log"].numpy() if "log" in own else games.log[:, :0]
    if games.log.shape[2]:
        whole = (
            log.shape[::2] == games.log.shape[::2] and log.shape[1] > games.states["moves"].max()
        )
        if not whole or not 0 <= log.min() <= log.max() < ACTIONS:
            raise KozyriError("it lacks the games' moves, which the network or an opponent reads")
        games.log = log.copy()


def _restore_opponents(trainer: Trainer, own: Tensors) -> None:
    games = trainer.practice
    if "opponents" in own:
        games.load_opponents(Saver(None).load(_view(own["opponents"])))
        return
    held, lost = old_opponents(_unjson(own["memories"]))
    games.load_opponents(held)
    if lost:
        trainer.pool.begin_batch(trainer.policy(), trainer.random, games)
        games.reset(int(trainer.random.integers(2**63)), rows=np.array(lost))


def _bytes(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _view(tensor: Tensor) -> memoryview:
    return tensor.numpy().data


def _json(data: Any) -> Tensor:
    return _bytes(json.dumps(data).encode())


def _unjson(tensor: Tensor) -> Any:
    return json.loads(bytes(_view(tensor)))
