"""The base of `Ppo` and `Dmc`: whatever optimisers a subclass brings, all its modules learn."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..nn.network import Network
from ..support.errors import KozyriError
from .learner import Learner
from .optimizers import Muon, groups_of, listed, weights_of
from .subclasses import is_ours, names_in


class Optimized(Learner):
    """A learner whose `optimizers` are made for it, unless a subclass sets them.

    A *reserve* of further optimisers trains what `optimizers` leaves out, at the config's rate. It
    has all the weights among the attributes, but for the network's, of which a subclass may mean to
    train only some, and those that have an optimiser of their own.
    """

    _reserve_optimizers: Sequence[Optimizer] = ()

    @functools.cached_property
    def optimizers(self) -> Any:
        """A list of Adam and Muon, unless `setup` sets it. Schedulers and new groups work on it."""
        self._default_optimizers = self._optimizers_for([*self.network.parameters()])
        return self._default_optimizers

    def update(
        self,
        loss: Tensor,
        optimizers: Optimizer | Sequence[Optimizer],
        max_grad_norm: float = float("inf"),
        together: bool = False,
    ) -> Tensor:
        if (optimizers := listed(optimizers)) != listed(self.optimizers):
            return super().update(loss, optimizers, max_grad_norm, together)
        free = set[Tensor]()
        if not is_ours(type(self)):
            free = set(self._unheld_parameters(self._reserve_optimizers)) - {
                *weights_of(optimizers)
            }
        with _narrowed(self._reserve_optimizers, free) as reserve:
            norm = super().update(loss, [*optimizers, *reserve], max_grad_norm, together)
        self.__check_trained(free.difference(weights_of(self._reserve_optimizers)))
        self.__log_rates([*optimizers, *reserve])
        return norm

    def __setattr__(self, name: str, value: Any) -> None:
        """A module or parameter that replaces one of its shape also takes its place in training."""
        old, new = weights_in(vars(self).get(name)), weights_in(value)
        super().__setattr__(name, value)
        if not (old and [w.shape for w in old] == [w.shape for w in new]):
            return
        if name != "network" and _are_equal(new, weights_in(self.network)):
            return  # It is a snapshot, such as a target network.
        optimizers = [*listed(vars(self).get("optimizers", ())), *self._reserve_optimizers]
        was_trained = not set(old).isdisjoint(weights_of(optimizers))
        if was_trained and set(new) <= set(self._unheld_parameters()):
            successors = dict(zip(old, new, strict=True))
            for group in groups_of(optimizers):
                group["params"][:] = [successors.get(weight, weight) for weight in group["params"]]
            for optimizer in optimizers:
                for weight in old:
                    optimizer.state.pop(weight, None)

    def _after_setup(self) -> None:
        """Unless `setup` has set other optimisers, add what it has made to the default ones."""
        optimizers = self.optimizers
        if optimizers is vars(self).pop("_default_optimizers", None):
            for more in self._optimizers_for(self.spare_parameters()):
                if alike := [each for each in optimizers if type(each) is type(more)]:
                    alike[0].param_groups[0]["params"] += weights_of(more)
                else:
                    optimizers.insert(len(optimizers) if isinstance(more, Muon) else 0, more)

    def _after_constructors(self) -> None:
        if not is_ours(type(self)):
            self.__check_stepped(stepped := listed(self.optimizers))
            own = set(self.network.parameters())
            others = [weight for weight in self._unheld_parameters(stepped) if weight not in own]
            self._reserve_optimizers = self._optimizers_for(others)
        super()._after_constructors()

    def _matrices_for_muon(self) -> list[Tensor]:
        """The weights that Muon trains."""
        return self.network.hidden_matrices()

    def _optimizers_for(self, weights: Sequence[Tensor]) -> list[Optimizer]:
        chosen = set(weights)
        matrices = [matrix for matrix in self._matrices_for_muon() if matrix in chosen]
        return self.new_optimizers(weights, matrices, self.options.weight_decay)

    def __check_stepped(self, stepped: list[Optimizer]) -> None:
        used = names_in(type(self), outside=("setup", "__init__"))
        for name, value in vars(self).items():
            if isinstance(value, Optimizer) and value not in stepped and name not in used:
                whole = not set(self.network.parameters()).isdisjoint(weights_of(value))
                step = f" = [self.{name}]" if whole else f".append(self.{name})"
                raise KozyriError(
                    f"nothing steps self.{name} of {type(self).__name__}; in setup, write "
                    f"self.optimizers{step}, or step it yourself with self.update"
                )

    def __check_trained(self, left_out: set[Tensor]) -> None:
        """Refuse a later module that is neither trained nor frozen. A network is a snapshot."""
        left_out = left_out and left_out.difference(self.network.parameters())
        for name, value in vars(self).items() if left_out else ():
            weights = () if isinstance(value, Network) else weights_in(value)
            if any(w.grad is not None and w.requires_grad and w in left_out for w in weights):
                raise KozyriError(
                    f"self.{name} gets gradients and has no optimiser; make it in setup to have it "
                    "trained, or freeze it with requires_grad_(False)"
                )

    def __log_rates(self, optimizers: list[Optimizer]) -> None:
        """Log the first group's rate, and that of each later group which has another."""
        rates = [float(group["lr"]) for group in groups_of(optimizers)]
        for number, rate in enumerate(rates):
            if not number or rate != rates[0]:
                self.log(f"learning_rate_{number}" if number else "learning_rate", rate)


@contextlib.contextmanager
def _narrowed(optimizers: Sequence[Optimizer], kept: set[Tensor]) -> Iterator[list[Optimizer]]:
    """A block in which the optimisers have only the `kept` weights. Yields those that have any."""
    whole = [(group, group["params"]) for group in groups_of(optimizers)]
    for group, weights in whole:
        group["params"] = [w for w in weights if w.requires_grad and w in kept]
    try:
        yield [optimizer for optimizer in optimizers if weights_of(optimizer)]
    finally:
        for group, weights in whole:
            group["params"] = weights


def weights_in(value: Any) -> list[Tensor]:
    if isinstance(value, nn.Module):
        return [*value.parameters()]
    return [value] if isinstance(value, nn.Parameter) else []


def _are_equal(some: list[Tensor], others: list[Tensor]) -> bool:
    return len(some) == len(others) and all(
        torch.equal(one.cpu(), other.cpu()) for one, other in zip(some, others, strict=True)
    )
