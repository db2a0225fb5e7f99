"""`Learner`: all that an algorithm can use, whether it is built in or a user's."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..engine.rules import Rules
from ..nn.building import architecture_of
from ..nn.network import Network
from ..nn.trial import try_out
from ..support.errors import KozyriError
from .attributes import Attributes
from .checks import check_class, checked_network
from .config.options import LearnerOptions
from .context import Context
from .devices import precision_of
from .games import Games
from .minibatches import packed, shuffled
from .optimizers import SCHEDULED, muon_and_adam
from .rollout import Batch


class Learner:
    """A whole algorithm. Write `learn`, and `setup` if there is more to make than `self.network`.

    Its attributes are saved and resumed with the run, and `self.network` is what checkpoints hold.
    """

    Options: ClassVar[Any] = LearnerOptions
    unsaved: ClassVar[Iterable[str]] = ()  # attributes that a resume may make anew, in `setup`

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("kozyri."):
            check_class(cls, [base for base in cls.__bases__ if issubclass(base, Learner)])

    def __init__(self, context: Context) -> None:
        self._context = context
        self.network = self.new_network()
        context.begin(self.network)
        with context.setting_up():
            self.setup()
            checked_network(self.network)

    def setup(self) -> None:
        """Called once. The network has the weights of `start_from` by now."""

    def learn(self) -> None:
        """Play a batch, and learn from it."""
        raise KozyriError("a subclass of Learner needs a method learn(self)")

    def after_batch(self) -> None:
        """Called after each `learn`, once all ranks have the same weights again."""

    @property
    def options(self) -> Any:
        """An instance of `Options`."""
        return self._context.options

    @property
    def rules(self) -> Rules:
        """The table, or the first of `tables`."""
        return self._context.rules

    @property
    def tables(self) -> list[Rules]:
        """All that the run plays at. A batch's column `table` counts in this list."""
        return [*self._context.tables]

    @property
    def games(self) -> Games:
        return self._context.games

    @property
    def device(self) -> torch.device:
        return self._context.device

    @property
    def random(self) -> np.random.Generator:
        """This rank's own stream. The global generators are seeded too."""
        return self._context.random

    @property
    def may_draw(self) -> bool:
        """Whether a user's code might draw from the global generators, which threads share."""
        return self._context.may_draw

    @property
    def moves(self) -> int:
        """Of all ranks, before this batch."""
        return self._context.moves

    def scheduled(self, schedule: float | Sequence[float]) -> float:
        """The value now, on a line from a start to an end over the run. One number is constant."""
        start, end = schedule if isinstance(schedule, Sequence) else (schedule, schedule)
        return start + (end - start) * self._context.progress

    def log(self, name: str, value: float | Tensor) -> None:
        """Add to the run's metrics, as `SECTION/name`. Values within a batch are averaged."""
        self._context.log(name, value)

    def new_network(self) -> Network:
        """An untrained network, as the options describe it."""
        o = self.options
        shape = architecture_of(o.network, o.network_args, o.encoding, o.hidden)
        network = Network(shape, self.rules.players)
        network.precision = precision_of(o, self.device)
        try_out(network, self.device)
        return network.to(self.device)

    def new_optimizers(
        self,
        parameters: Iterable[Tensor],
        matrices: Iterable[Tensor] = (),
        weight_decay: float = 0.05,
    ) -> list[Optimizer]:
        """Muon for `matrices`, such as `network.hidden_matrices()`, and Adam for the rest."""
        return muon_and_adam(parameters, matrices, weight_decay, self.network.precision)

    def spare_parameters(self) -> list[Tensor]:
        """The trainable parameters among the attributes that no optimiser among them trains."""
        found = Attributes(self).holders()
        groups = (g for each in found if isinstance(each, Optimizer) for g in each.param_groups)
        taken = {weight for group in groups for weight in group["params"]}
        return [
            p for p in found if isinstance(p, nn.Parameter) and p.requires_grad and p not in taken
        ]

    def minibatches(self, batch: Batch, rows: Tensor | None = None) -> Iterator[Batch]:
        """`epochs` shuffled passes over a batch, or over some of its rows.

        A recurrent network gets whole sequences, so it learns from all rows.
        """
        o = self.options
        for _ in range(o.epochs):
            if self.network.memory_size:  # every rank must have the same number
                number = min(-(-len(batch) // o.minibatch), o.games)
                parts = packed(batch.sequences.cpu().numpy(), number, self.random)
            else:
                chosen = np.arange(len(batch)) if rows is None else rows.cpu().numpy()
                parts = shuffled(chosen, o.minibatch, self.random)
            for part, widths in parts:
                minibatch = batch[part]
                minibatch.widths = widths
                yield minibatch

    def update(
        self,
        loss: Tensor,
        optimizers: Optimizer | Sequence[Optimizer],
        max_grad_norm: float = float("inf"),
        together: bool = False,
    ) -> Tensor:
        """One step down the gradient of `loss`. Returns its norm.

        optimizers: those from `new_optimizers` step at the scheduled `learning_rate`.
        together: all ranks take this step, and average their gradients.
        """
        optimizers = [optimizers] if isinstance(optimizers, Optimizer) else optimizers
        groups = [group for optimizer in optimizers for group in optimizer.param_groups]
        weights = [weight for group in groups for weight in group["params"]]
        for weight in weights:
            weight.grad = None
        loss.backward()
        if together and (team := self._context.team).size > 1:
            for weight in weights:  # a head may have been used on some ranks alone
                if weight.requires_grad and weight.grad is None:
                    weight.grad = torch.zeros_like(weight)
            team.average([weight.grad for weight in weights if weight.grad is not None])
        norm = nn.utils.clip_grad_norm_(weights, max_grad_norm, foreach=True)
        for group in (group for group in groups if SCHEDULED in group):
            group["lr"] = self.scheduled(self.options.learning_rate)
        for optimizer in optimizers:
            optimizer.step()
        return norm
