"""A learner's state: saving it, and finding the modules and optimisers in it."""

import dataclasses
import inspect
from collections import deque
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..nn.network import Network
from ..support.saver import Saver, parts_of
from .whole_state import WholeState

_LONGEST = 64  # A longer container that begins with no module is data, such as a replay buffer.
_HOLDERS = nn.Module, Optimizer, nn.Parameter


class LearnerState(WholeState):
    """Saves and restores a learner. Make it right after the learner's `setup`."""

    def __init__(self, learner: Any) -> None:
        self._learner, self.precision = learner, str(learner.network.precision)
        fixed = {"trainer": learner._trainer, "games": learner.games, "options": learner.options}
        fixed |= {f"table {number}": table for number, table in enumerate(learner.tables)}
        super().__init__(Saver(learner, {**fixed, "device": learner.device}))

    def restore(self, data: memoryview, precision: str) -> None:
        """The class of its network may have moved since, and the run may be on other hardware."""
        trainer, device = self._learner._trainer, self._learner.device
        now = dataclasses.replace(trainer.policy().architecture)
        self.load(data, device)
        then = trainer.policy().name
        lost_bfloat16 = precision != self.precision == str(torch.float32)
        for holder in holders(self._learner):
            for module in holder.modules() if isinstance(holder, nn.Module) else ():
                if isinstance(module, Network) and module.name == then != now.network:
                    module.architecture = dataclasses.replace(now, temperature=module.temperature)
                    module.name = now.network
            if lost_bfloat16 and type(holder).__module__.startswith("kozyri."):
                for name in {"precision", "dtype"} & vars(holder).keys():
                    setattr(holder, name, torch.float32)
        move(self._learner, device)


def move(learner: Any, device: torch.device) -> None:
    """Put the modules and the parameters on a device, and the optimisers' moments beside them."""
    found = holders(learner)
    for holder in found:
        if isinstance(holder, nn.Module):
            holder.to(device)
        elif isinstance(holder, nn.Parameter):
            holder.data = holder.data.to(device)
    for optimizer in (holder for holder in found if isinstance(holder, Optimizer)):
        moments = ((w, m) for w, state in optimizer.state.items() for m in state.values())
        if any(isinstance(m, Tensor) and m.dim() and m.device != w.device for w, m in moments):
            optimizer.load_state_dict(optimizer.state_dict())


def holders(learner: Any) -> list[Any]:
    """The modules, parameters and optimisers that the attributes hold openly."""
    found = []
    for name, value in vars(learner).items():
        if name not in learner.unsaved or isinstance(value, _HOLDERS):
            for _, holder in _walk(value, name, {id(learner)}, openly=True):
                found += [holder, *(holder.parameters() if isinstance(holder, nn.Module) else ())]
    return [*{id(each): each for each in found if isinstance(each, _HOLDERS)}.values()]


def trained_tensors(learner: Any) -> dict[str, Tensor]:
    """All weights, buffers and moments, each by a name that means the same on every rank."""
    attributes = {"network": learner.network} | dict(sorted(vars(learner).items()))
    found = [*_walk(attributes, "", {id(learner)}, openly=False)]
    names: dict[Tensor, str] = {}
    for path, holder in found:
        if isinstance(holder, nn.Module):
            for name, tensor in (*holder.named_parameters(), *holder.named_buffers()):
                names.setdefault(tensor, f"{path}/{name}")
        elif isinstance(holder, Tensor):
            names.setdefault(holder, path)
    for path, optimizer in (pair for pair in found if isinstance(pair[1], Optimizer)):
        for at, weight in enumerate(w for group in optimizer.param_groups for w in group["params"]):
            name = names.setdefault(weight, f"{path}/{at}")
            for key, moment in optimizer.state.get(weight, {}).items():
                if isinstance(moment, Tensor):
                    names.setdefault(moment, f"{path}/{key} of {name}")
    return {name: t.detach() for t, name in names.items() if t.is_floating_point()}


def _walk(value: Any, path: str, seen: set[int], openly: bool) -> Iterator[tuple[str, Any]]:
    """The modules, optimisers and trainable tensors in a value, with their paths.

    Unless `openly`, it also looks into closures, and into objects that have a `state_dict`.
    """
    kind = type(value)
    if id(value) in seen or kind in (int, float, str) or len(path) > 1000:
        return
    seen.add(id(value))
    if isinstance(value, _HOLDERS) or (kind is Tensor and value.is_leaf and value.requires_grad):
        yield path, value
        return
    is_closed = inspect.isroutine(value) or hasattr(kind, "state_dict")
    if kind.__module__.startswith("kozyri.") or (openly and is_closed):
        return
    if isinstance(value, list | dict | deque) and len(value) > _LONGEST:
        first = next(iter(value.values() if isinstance(value, dict) else value))
        if not any(_walk(first, path, {*seen}, openly)):
            return
    for step, part in parts_of(value):
        yield from _walk(part, path + step, seen, openly)
