"""`Learner`: all that an algorithm can use."""

import inspect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ..agents.base import Agent
from ..agents.influences import held_by
from ..engine.rules import Rules
from ..nn.building import architecture_of
from ..nn.network import Network
from ..nn.trial import check_unaltered, try_out
from ..support.errors import KozyriError
from ..support.warning import warn
from .config.algorithms import LearnerOptions
from .devices import precision_of
from .games import Games
from .learner_state import holders
from .optimizers import (
    Adam,
    Muon,
    follow_schedule,
    groups_of,
    listed,
    merge_into,
    trainable_in,
    weights_of,
    yield_to_schedulers,
)
from .rollout import Batch, packed, shuffled
from .subclasses import check_spelling, check_stepped, is_ours, trains
from .trainer import Trainer


class Learner:
    """A whole algorithm. Write `learn`, and `setup` if there is more to make than `self.network`.

    Run folders, Ctrl-C, exact resume, `start_from`, opponents, `torchrun` and TensorBoard need no
    code of yours. Before a run begins, the class trains on one batch, which is then taken back, so
    a mistake stops it there with the line in your file.

    **What is saved.** A resume calls `setup`, and then puts back all that the attributes hold, and
    the globals and class attributes that training has changed. An object that has `state_dict` and
    `load_state_dict` is saved by those, and nothing is pickled. What could not be put back, such as
    a Python generator, is refused by its name.

    **Several processes.** Under `torchrun`, each rank has its own games and attributes. After each
    `learn`, the ranks average each weight and moment that all of them have in the same place.

    Attributes:
        network: The agent that is evaluated and saved. A checkpoint holds it alone, so it plays
            without your file, at `network.temperature`. It is in `eval` mode until you call its
            `train()`. Size a head by `network.players`, which is 11 under the encoding `general`.
        Options: A pydantic model, whose fields are the keys of the config's section `learner`.
            Subclass it to add a key, or to give one another default. Each field needs a type, its
            values must be plain data, and a value in the config comes before your default.
        unsaved: The names of attributes or globals that are not saved, because they never change or
            training does not depend on them.
    """

    Options: ClassVar[Any] = LearnerOptions
    unsaved: ClassVar[Iterable[str]] = ()
    optimizers: Any
    _trained_attributes: Sequence[str] | None = None  # Only `Ppo` and `Dmc` have these.
    _reserve_optimizers: Sequence[Optimizer] = ()  # They hold what `optimizers` leaves out.

    def __init_subclass__(cls) -> None:
        if is_ours(cls):
            return
        for base in (base for base in cls.__bases__ if issubclass(base, Learner)):
            if not (isinstance(cls.Options, type) and issubclass(cls.Options, base.Options)):
                name = cls.__name__
                raise KozyriError(f"{name}.Options must be a subclass of {base.__name__}.Options")

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self.network = self.new_network()
        trainer.set_up(self)

    def __deepcopy__(self, memo: Any) -> Self:
        """A copy of a network whose hook is a method of the learner must not copy the run."""
        if not memo:
            raise KozyriError("a learner cannot be copied; copy self.network, or another attribute")
        return self

    @classmethod
    def _made_for(cls, trainer: Trainer) -> Self:
        """A learner that is finished after all its constructors, and so with all its attributes."""
        check_spelling(cls)
        takes_trainer = len(inspect.signature(cls).parameters) > 0
        if not (takes_trainer and "network" in vars(learner := cls(trainer))):
            raise KozyriError(
                f"{cls.__name__}.__init__ must pass its arguments on to super().__init__; it is "
                "simpler to make attributes in setup(self)"
            )
        learner._after_setup()
        if not is_ours(cls):
            check_unaltered(learner.network.uncompiled())
        return learner

    def _after_setup(self) -> None:
        """It follows `setup` and all the constructors."""
        yield_to_schedulers(vars(self).values())

    def _agents_learned_from(self) -> list[Agent]:
        """The agents that it may learn from, which its checkpoints name."""
        return held_by(self)

    def setup(self) -> None:
        """Make attributes here. It is called once, when the network has its first weights.

        There is no need to call `super()`. The games have not been dealt yet.
        """

    def learn(self) -> None:
        """Play one batch in `self.games`, and learn from it."""
        raise KozyriError("a subclass of Learner needs a method learn(self)")

    def after_batch(self) -> None:
        """Update a slow copy, adapt a weight or log. It follows `learn` and the ranks' average."""

    @property
    def options(self) -> Any:
        """The run's instance of `Options`."""
        return self._trainer.options

    @property
    def rules(self) -> Rules:
        """The table, or the first of `tables`."""
        return self._trainer.rules

    @property
    def tables(self) -> list[Rules]:
        """All the tables of the run. Row `i` of a batch is from `tables[batch.table[i]]`."""
        return [*self._trainer.tables]

    @property
    def games(self) -> Games:
        """The games that this rank plays."""
        return self._trainer.games

    @property
    def device(self) -> torch.device:
        """Where the run computes."""
        return self._trainer.device

    @property
    def random(self) -> np.random.Generator:
        """This rank's own generator. The global ones of torch, NumPy and Python are seeded too."""
        return self._trainer.random

    @property
    def moves(self) -> int:
        """The moves that all ranks have made in earlier batches."""
        return self._trainer.moves

    def scheduled(self, schedule: float | Sequence[float]) -> float:
        """The value now, on a line from a start to an end over the run. One number is constant."""
        start, end = schedule if isinstance(schedule, Sequence) else (schedule, schedule)
        return start + (end - start) * self._trainer.progress

    def log(self, name: str, value: float | Tensor) -> None:
        """Add a metric, as `ppo/NAME` or `learner/NAME`. A batch's values of it are averaged."""
        self._trainer.log(name, value)

    def new_network(self) -> Network:
        """Another untrained network, as the options describe it."""
        given = self.options
        shape = architecture_of(given.network, given.network_args, given.encoding, given.hidden)
        network = Network(replace(shape, series=self._trainer.config.series), self.rules.players)
        network.precision = precision_of(given, self.device)
        try_out(network, self.device)
        return network.to(self.device)

    def new_optimizers(
        self,
        parameters: Iterable[Tensor],
        matrices: Iterable[Tensor] = (),
        weight_decay: float = 0.05,
    ) -> list[Optimizer]:
        """A list of optimisers, Adam and then Muon, which follow the schedule `learning_rate`.

        They are ordinary optimisers of torch. A group leaves the schedule once it has a scheduler,
        or is given an `lr`. A scheduler starts from the schedule's present value.

        Args:
            parameters: All the weights to train. Adam gets those that are not among `matrices`.
            matrices: The weights for Muon, such as `network.hidden_matrices()`.
            weight_decay: Muon's.
        """
        hidden, rate = dict.fromkeys(matrices), self.scheduled(self.options.learning_rate)
        rest = [w for w in parameters if isinstance(w, dict) or w not in hidden]
        optimizers: list[Optimizer] = [Adam(rest, rate)] if rest else []
        if hidden:
            optimizers.append(Muon([*hidden], rate, weight_decay, self.network.precision))
        for optimizer in optimizers:  # so that a step which is taken without `update` follows too
            optimizer.register_step_pre_hook(self._follow_schedule)
        return optimizers

    def _follow_schedule(self, optimizer: Optimizer, *_: Any) -> None:
        follow_schedule(optimizer, self.scheduled(self.options.learning_rate))

    def spare_parameters(self) -> list[Tensor]:
        """The trainable parameters among the attributes that no optimiser trains yet."""
        found = holders(self)
        taken = set(weights_of(each for each in found if isinstance(each, Optimizer)))
        return [
            p for p in found if isinstance(p, nn.Parameter) and p.requires_grad and p not in taken
        ]

    def minibatches(self, batch: Batch, rows: Tensor | None = None) -> Iterator[Batch]:
        """The minibatches of `epochs` shuffled passes over a batch.

        Args:
            batch: The decisions to learn from.
            rows: The numbers of the rows to use, by default all. A recurrent network gets whole
                sequences, so it always learns from all.
        """
        options = self.options
        for _ in range(options.epochs):
            if self.network.memory_size:  # Every rank must take the same number of steps.
                number = min(-(-len(batch) // options.minibatch), options.games)
                parts = packed(batch.sequences.cpu().numpy(), number, self.random)
            else:
                chosen = np.arange(len(batch)) if rows is None else rows.cpu().numpy()
                parts = shuffled(chosen, options.minibatch, self.random)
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
        """Take one step down the gradient of a loss.

        Args:
            loss: A scalar.
            optimizers: Ours or any of torch's. Their gradients are cleared first.
            max_grad_norm: The norm at which the gradient is clipped.
            together: Average the gradient over the ranks. Every rank must then take this step.

        Returns:
            The norm of the gradient, before clipping.
        """
        optimizers = listed(optimizers)
        is_main = self._trained_attributes is not None and optimizers == listed(self.optimizers)
        if is_main and not is_ours(type(self)):
            self._renew_reserve()
            self._check_trained(loss)
            optimizers += self._reserve_optimizers
        weights = [*dict.fromkeys(weights_of(optimizers))]
        for weight in weights:
            weight.grad = None
        loss.backward()
        if together and (ranks := self._trainer.distributed).size > 1:
            for weight in weights:  # A head may have been used on some ranks alone.
                if weight.requires_grad and weight.grad is None:
                    weight.grad = torch.zeros_like(weight)
            ranks.average([weight.grad for weight in weights if weight.grad is not None])
        norm = nn.utils.clip_grad_norm_(weights, max_grad_norm, foreach=True)
        for optimizer in optimizers:
            self._follow_schedule(optimizer)  # A copy of an optimiser has no hooks.
            optimizer.step()
        if is_main:
            self._log_rates(optimizers)
        return norm

    # The rest serves `Ppo` and `Dmc`, which train all that a subclass makes in `setup`.

    def _muon_matrices(self) -> list[Tensor]:
        return self.network.hidden_matrices()

    def _default_optimizers(self, weights: Sequence[Tensor]) -> list[Optimizer]:
        chosen = set(weights)
        matrices = [matrix for matrix in self._muon_matrices() if matrix in chosen]
        return self.new_optimizers(weights, matrices, self.options.weight_decay)

    def _first_optimizers(self) -> list[Optimizer]:
        """The network's. The other weights join them later, so that `setup` can claim some."""
        self._unfinished_optimizers = self._default_optimizers([*self.network.parameters()])
        return self._unfinished_optimizers

    def _train_attributes(self) -> None:
        """Give optimisers to the weights outside the network that `setup` has left without one."""
        optimizers = self.optimizers
        more = self._default_optimizers(self._outside_network(self.spare_parameters()))
        if optimizers is vars(self).pop("_unfinished_optimizers", None):
            merge_into(optimizers, more)
        else:
            self._reserve_optimizers = more
        self._trained_attributes = [name for name, v in vars(self).items() if trainable_in(v)]
        check_stepped(self)

    def _renew_reserve(self) -> None:
        """Go on training those attributes, although they or `optimizers` have been replaced."""
        values = {name: vars(self).get(name) for name in self._trained_attributes or ()}
        values = {name: v for name, v in values.items() if not _is_snapshot(v, self.network)}
        self._trained_attributes = [*values]
        reserve, self._reserve_optimizers = self._reserve_optimizers, ()
        wanted = set(weights_of(reserve)).union(*map(trainable_in, values.values()))
        weights = self._outside_network(w for w in self.spare_parameters() if w in wanted)
        is_same = set(weights) == set(weights_of(reserve))
        self._reserve_optimizers = reserve if is_same else self._default_optimizers(weights)

    def _outside_network(self, weights: Iterable[Tensor]) -> list[Tensor]:
        own = set(self.network.parameters())
        return [weight for weight in weights if weight not in own]

    def _check_trained(self, loss: Tensor) -> None:
        """Refuse a weight that the loss reaches, and that no optimiser holds.

        Other networks are exempt, as targets, and so is a part of `network` that was left out.
        """
        spare = set(self.spare_parameters())
        exempt = [each for each in holders(self) if isinstance(each, Network)]
        untrained = spare.difference(*(each.parameters() for each in (self.network, *exempt)))
        if spare.issuperset(trainable_in(self.network)):
            untrained.update(trainable_in(self.network))
        if not trains(loss, untrained):
            return
        for name, value in vars(self).items():
            if trains(loss, untrained.intersection(holders(SimpleNamespace(v=value, unsaved=())))):
                raise KozyriError(
                    f"self.{name} gets gradients and has no optimiser; make it in setup, add it to "
                    "self.optimizers, or freeze it with requires_grad_(False)"
                )

    def _log_rates(self, optimizers: list[Optimizer]) -> None:
        """Log the first group's rate, and that of each later group which has another."""
        first, *others = (float(group["lr"]) for group in groups_of(optimizers))
        self.log("learning_rate", first)
        for number, rate in enumerate(others, 1):
            if rate != first:
                self.log(f"learning_rate_{number}", rate)


def _is_snapshot(value: object, network: Network) -> bool:
    """Whether it has the network's present weights."""
    if not isinstance(value, Network):
        return False
    pairs = zip(value.parameters(), network.parameters(), strict=False)
    return all(torch.equal(theirs.cpu(), ours.cpu()) for theirs, ours in pairs)


def check_changed(before: Network, after: Network, spec: str) -> None:
    """Warn if a whole run has left the network as it was."""
    if all(map(torch.equal, before.parameters(), after.frozen().parameters())):
        warn(f"{spec} never changed self.network, which is what its checkpoints hold")
