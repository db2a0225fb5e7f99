"""A learner's attributes: saving them, and naming those that cannot be saved."""

import warnings
from typing import Any

from torch import nn
from torch.optim import Optimizer

from ..support.errors import KozyriError
from ..support.tensors import Tensors
from .packing import Known, Reader, UnsavableError, Writer

_OURS = "_context"


class Attributes:
    def __init__(self, learner: Any) -> None:
        """For a learner that has just been set up."""
        self._learner, self._first = learner, set(vars(learner))
        self._known = Known(type(learner), learner, learner.games, learner.random)
        self._named: set[str] = set()
        self._write(Writer(self._known, noting=True))

    def holders(self) -> list[Any]:
        """The modules, parameters and optimisers, in an order that is the same on every rank."""
        found: list[Any] = []
        for value in (*self._known.objects.values(), *vars(self._learner).values()):
            if isinstance(value, nn.Module):
                found += [value, *value.parameters()]
            elif isinstance(value, Optimizer | nn.Parameter):
                found.append(value)
        return list({id(value): value for value in found}.values())

    def pack(self) -> tuple[dict[str, Any], Tensors]:
        """A layout for JSON, and the tensors that it names. Those are not copies."""
        nodes, faults = self._write(writer := Writer(self._known))
        for name, fault in faults.items():
            self._warn(name, fault)
        links = {"alive": writer.alive(), "bindings": writer.bindings()}
        return {"nodes": nodes, "faults": faults, **links}, writer.tensors

    def unpack(self, layout: dict[str, Any], tensors: Tensors) -> None:
        """An attribute that `setup` makes and the layout lacks stays as it is."""
        own = vars(self._learner)
        reader = Reader(self._known, tensors, layout["alive"], self._learner.device)
        for name, node in layout["nodes"].items():
            try:
                own[name] = reader.read(node)
            except (LookupError, TypeError, ValueError, RuntimeError) as error:
                raise KozyriError(
                    f"self.{name} does not fit what was saved, so the class may have changed: "
                    f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
                ) from None
        reader.bind(layout["bindings"])
        for name, fault in layout["faults"].items():
            self._warn(name, fault)
        kept = {*layout["nodes"], *self._first, *self._named, *self._learner.unsaved}
        for name in own.keys() - kept:
            del own[name]

    def _write(self, writer: Writer) -> tuple[dict[str, Any], dict[str, str]]:
        nodes, faults = {}, {}
        for name, value in vars(self._learner).items():
            if name != _OURS and name not in self._learner.unsaved:
                try:
                    nodes[name] = writer.write_whole(value, name)
                except (UnsavableError, RecursionError) as error:
                    faults[name] = str(error)
        return nodes, faults

    def _warn(self, name: str, fault: str) -> None:
        if name not in self._named and name not in self._learner.unsaved:
            self._named.add(name)
            warnings.warn(
                f"self.{name} of {type(self._learner).__name__} cannot be saved: {fault}. A resume "
                f"has it as setup leaves it. To allow that, set unsaved = [{name!r}]",
                stacklevel=2,
            )
