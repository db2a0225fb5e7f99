"""`algorithm: dmc`: Deep Monte Carlo, as in DouZero. A move's value is fitted to how games ended.

The network is read as a duelling one: a move's value is the position's, plus `temperature` times
its logit's lead over the mean. So the policy that any checkpoint plays is the Boltzmann one over
those values, and gaps of a hundredth of a reward do not drown in the optimiser's noise.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..support.errors import KozyriError
from .config.algorithms import DmcOptions
from .learner import Learner
from .rollout import Batch, squared_error

_KEPT = "inputs", "traits", "legal", "actions", "seats", "players", "action", "game", "earlier"


class Dmc(Learner):
    """Each batch plays its games to the end, and fits the values to a sample of the decisions."""

    Options = DmcOptions
    unsaved = ("reservoir",)  # Each batch fills it anew.

    def setup(self) -> None:
        if self.network.memory_size:
            raise KozyriError(
                "dmc learns from single decisions, so dmc.network cannot be recurrent"
            )
        self.reservoir: Any = None
        self.optimizers = self._first_optimizers()

    def _after_setup(self) -> None:
        self._train_attributes()
        super()._after_setup()

    def learn(self) -> None:
        options = self.options
        sample = self.play_out(epsilon := self.scheduled(options.epsilon))
        # Every rank must take the same number of steps, however long its games were.
        number = -(-options.games * options.steps // options.minibatch)
        self.network.train()
        for _ in range(options.epochs):
            order = self.random.permutation(max(len(sample), number)) % len(sample)
            for rows in np.array_split(order, number):
                self.update(self.loss(sample[rows]), self.optimizers, together=True)
        self.network.eval()
        self.log("epsilon", epsilon)

    def loss(self, batch: Batch) -> Tensor:
        """The squared errors of the values of the moves made, and of each seat's position."""
        (logs, values, *_), temperature = self.network(batch), self.options.temperature
        mean = (logs.detach().softmax(dim=1) * logs).sum(dim=1, keepdim=True)
        of_moves = values[:, :1].detach() + temperature * (
            logs.gather(1, batch.slots[:, None]) - mean
        )
        self.log("loss", error := (of_moves - batch.returns[:, :1]).square().mean())
        return error / temperature + squared_error(values, batch).mean()  # type: ignore[no-any-return]

    @torch.no_grad()
    def play_out(self, epsilon: float) -> Batch:
        """Play each game or series to its end, and keep a uniform sample of the decisions."""
        options, running = self.options, torch.arange(len(self.games), device=self.device)
        rewards, made = torch.zeros(2, len(running), self.network.players, device=self.device)
        room, count = options.games * options.steps, 0
        history = ["history"] if self.network.history_size else []
        in_series = self.network.architecture.series > 1
        names = [*_KEPT, *history, "paid"] if in_series else [*_KEPT, *history]
        while len(running):
            seen = self.games.observe(running)
            seen.action, mover = self._choose(seen, epsilon), (running, seen.seats[:, 0])
            seen.game, seen.earlier = running, made[mover]
            made[mover] = seen.earlier + 1
            if in_series:
                seen.paid = rewards[running]
            if self.reservoir is None:  # Its spare last row takes what is not kept.
                self.reservoir = seen.only(*names)[running.new_zeros(room + 1)]
            self.reservoir[self._places(count, len(seen), room)] = seen
            count += len(seen)
            paid, done = self.games.step(seen.action, running)
            if in_series or done.any():
                rewards[running] += paid
                running = running[~done]

        kept: Batch = self.reservoir[: min(count, room)]
        kept.slots = (kept.actions == kept.action[:, None]).byte().argmax(dim=1)
        kept.returns = rewards[kept.game].gather(1, kept.seats)
        if in_series:  # A move gets no credit for the games before it.
            kept.returns -= kept.paid.gather(1, kept.seats)
        kept.returns[:, 0] -= options.move_cost * (made[kept.game, kept.seats[:, 0]] - kept.earlier)
        return kept.only("inputs", "traits", "legal", "players", "slots", "returns", *history)

    def _places(self, earlier: int, new: int, room: int) -> np.ndarray[Any, Any]:
        """(new,): each row's place in the reservoir. Of two that draw one, the later has it."""
        counts = earlier + np.arange(new)
        drawn = np.where(counts < room, counts, self.random.integers(counts + 1))
        latest = {place: row for row, place in enumerate(drawn.tolist()) if place < room}
        places = np.full(new, room)
        places[[*latest.values()]] = [*latest]
        return places

    def _choose(self, seen: Batch, epsilon: float) -> Tensor:
        """(rows,): actions that are drawn from the policy, or with chance `epsilon` uniformly."""
        logs = self.network(seen).log_probabilities
        for row in np.flatnonzero(self.random.random(len(logs)) < epsilon).tolist():
            logs[row, seen.legal[row]] = -seen.legal[row].sum().log()
        return self.games.sample(torch.empty_like(logs).scatter_(1, seen.actions, logs))
