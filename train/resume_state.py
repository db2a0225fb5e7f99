"""The resume state: all that the rest of a run depends on, as named tensors, and its file."""

import hashlib
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from ..engine.cards import ACTIONS
from ..engine.state import Array, is_playable, other_rule
from ..nn.network import Network
from ..support.errors import KozyriError
from ..support.files import write_atomically
from ..support.migrations import latest, migrate
from ..support.plain import from_plain, to_plain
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
    for index, snapshot in enumerate(trainer.pool.snapshots):
        state |= under(f"snapshot/{index}", _copies(snapshot.weights()))

    arrays = {**_arrays(trainer), "log": trainer.practice.log}
    own = {name: _tensor_of(array) for name, array in arrays.items() if array.size}
    own["random"] = _json(trainer.random.bit_generator.state)
    own["memories"] = _json(dict(_memories(trainer)))
    with trainer.naming_errors("could not be saved", "setup"):
        layout, tensors = trainer.learner_state.capture()
        own |= {"layout": _json(layout), **under("learner", _copies(tensors))}
    if (ranks := trainer.distributed).size == 1:
        return state | under("rank/0", own)
    packed = safetensors.torch.save(own)
    for rank in range(ranks.size):
        state |= under(f"rank/{rank}", safetensors.torch.load(ranks.share(packed, sender=rank)))
    return state


def restore(trainer: Trainer, state: Tensors) -> None:
    """Go on from `state`. A new rank keeps its fresh games, and gets the first rank's learner."""
    trainer.moves = int(state["moves"])
    own = within(f"rank/{trainer.distributed.rank}", state)
    if own:
        _restore_games(trainer, own)
    source = own or within("rank/0", state)
    trainer.learner_state.restore(_unjson(source["layout"]), within("learner", source))
    if moments := within("moments", state):
        trainer.learner_state.restore_moments(moments)

    saved, shape = within("snapshot", state), trainer.policy().architecture
    trainer.pool.snapshots = [
        Network.around(shape, trainer.rules.players, within(str(index), saved))
        for index in sorted({int(name.partition("/")[0]) for name in saved})
    ]
    if own:
        trainer.random.bit_generator.state = _unjson(own["random"])
        _restore_memories(trainer, _unjson(own["memories"]))


def rehearse(trainer: Trainer) -> None:
    """Train on one batch and take it back, so that a class's mistakes show before a run begins."""
    before = capture(trainer)
    trainer.train_batch(0)
    after = capture(trainer)
    with trainer.naming_errors("could not be resumed", "setup"):
        restore(trainer, after)
        restore(trainer, before)


def _checksum(tensors: Tensors, version: object, config: Any) -> str:
    total = hashlib.sha256(json.dumps([version, config]).encode())
    for name, tensor in sorted(tensors.items()):
        total.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        if tensor.numel():
            total.update(tensor.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes())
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
            raise KozyriError("it lacks the games' moves, which an agent in pool.opponents needs")
        games.log = log.copy()


def _memories(trainer: Trainer) -> Iterator[tuple[int, Any]]:
    """The opponents' memories in each game: plain data, or None where that cannot hold them."""
    games = trainer.practice
    for row in games.rows.tolist() if games.log.shape[2] else ():
        try:
            yield row, to_plain(games.memories(row))
        except (TypeError, RecursionError):
            yield row, None


def _restore_memories(trainer: Trainer, saved: dict[str, Any]) -> None:
    games = trainer.practice
    for row in games.rows.tolist():
        games.memories(row).clear()
        games.memories(row).update(from_plain(saved.get(str(row))) or {})
    if lost := [int(row) for row, memories in saved.items() if memories is None]:
        warnings.warn(
            f"an opponent keeps more than plain data in turn.memory, such as an object or a view "
            f"of an array, so {len(lost)} games are dealt again, and this resume is not exact",
            stacklevel=2,
        )
        trainer.pool.begin_batch(trainer.policy(), trainer.random)
        games.reset(int(trainer.random.integers(2**63)), rows=np.array(lost))


def _json(data: Any) -> Tensor:
    return torch.frombuffer(bytearray(json.dumps(data).encode()), dtype=torch.uint8)


def _unjson(tensor: Tensor) -> Any:
    return json.loads(tensor.numpy().tobytes())
