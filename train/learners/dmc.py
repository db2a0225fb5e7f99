"""`algorithm: dmc`: Deep Monte Carlo, as in DouZero. A move's value is fitted to how games ended.

The network is read as a duelling one: a move's value is the position's, plus `temperature` times
its logit's lead over the mean. So the policy that any checkpoint plays is the Boltzmann one over
those values, and gaps of a hundredth of a reward do not drown in the optimiser's noise.
"""

import numpy as np
import torch
from torch import Tensor

from ...support.errors import KozyriError
from ..config import DmcOptions
from . import losses
from .batch import Batch
from .learner import Learner

_KEPT = "inputs", "traits", "legal", "seats", "slots", "game", "earlier"


class Dmc(Learner):
    Options = DmcOptions

    def setup(self) -> None:
        if self.network.memory_size:
            raise KozyriError(
                "dmc learns from single decisions, so dmc.network cannot be recurrent"
            )
        matrices, decay = self.network.hidden_matrices(), self.options.weight_decay
        self.optimizers = self.new_optimizers(self.network.parameters(), matrices, decay)

    def learn(self) -> None:
        o = self.options
        sample = self.play_out(epsilon := self.scheduled(o.epsilon))
        number = -(-o.games * o.steps // o.minibatch)  # the same on every rank
        self.network.train()
        for _ in range(o.epochs):
            order = self.random.permutation(max(len(sample), number)) % len(sample)
            for rows in np.array_split(order, number):
                self.update(
                    self.loss(sample[torch.from_numpy(rows)]), self.optimizers, together=True
                )
        self.network.eval()
        self.log("learning_rate", self.scheduled(o.learning_rate))
        self.log("epsilon", epsilon)

    def loss(self, batch: Batch) -> Tensor:
        """Of the values of the moves that were made, and of every seat's value of the position."""
        (logs, values, *_), temperature = self.network(batch), self.options.temperature
        mean = (logs.exp().detach() * logs).sum(dim=1, keepdim=True)
        of_moves = values[:, :1].detach() + temperature * (
            logs.gather(1, batch.slots[:, None]) - mean
        )
        self.log("loss", error := losses.squared_error(of_moves, batch.returns[:, :1]).mean())
        return error / temperature + losses.squared_error(values, batch.returns).mean()  # type: ignore[no-any-return]

    @torch.no_grad()
    def play_out(self, epsilon: float) -> Batch:
        """Play each game to its end, and keep a uniform sample of all the learner's decisions."""
        o, running = self.options, torch.arange(len(self.games), device=self.device)
        rewards, made = torch.zeros(2, len(running), self.rules.players, device=self.device)
        sample, room, count = None, o.games * o.steps, 0
        while len(running):
            seen = self.games.observe(running)
            actions = self._choose(seen, epsilon)
            seen.slots = (seen.actions == actions[:, None]).byte().argmax(dim=1)
            mover = running, seen.seats[:, 0]
            seen.game, seen.earlier = running, made[mover]
            made[mover] += 1

            counts = count + np.arange(len(running))  # reservoir sampling
            places = np.where(counts < room, counts, self.random.integers(counts + 1))
            latest = {place: row for row, place in enumerate(places.tolist()) if place < room}
            if sample is None:
                sample = seen.only(*_KEPT)[running.new_zeros(room)]
            sample[running.new_tensor([*latest])] = seen.only(*_KEPT)[
                running.new_tensor([*latest.values()])
            ]
            count += len(running)

            paid, done = self.games.step(actions, running)
            rewards[running] += paid
            running = running[~done]

        assert sample is not None
        sample = sample[:count]
        sample.returns = rewards[sample.game].gather(1, sample.seats)
        sample.returns[:, 0] -= o.move_cost * (
            made[sample.game, sample.seats[:, 0]] - sample.earlier
        )
        return sample

    def _choose(self, seen: Batch, epsilon: float) -> Tensor:
        exploring = torch.from_numpy(self.random.random(len(seen)) < epsilon).to(self.device)
        uniform = (seen.legal / seen.legal.sum(dim=1, keepdim=True)).log()
        logs = torch.where(exploring[:, None], uniform, self.network(seen).log_probabilities)
        return self.games.sample(torch.empty_like(logs).scatter_(1, seen.actions, logs))
