"""Playing a batch of games for the learner to learn from."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..agents.encoding import Encoded, encode, sizes
from ..agents.network import sample_slots
from ..engine.cards import ACTIONS
from ..engine.state import Array
from ..envs.tables import Tables
from .advantages import seat_returns
from .config import PpoConfig
from .critic import ActorCritic, secrets_of


class Batch(NamedTuple):
    """One row for each decision of the learner. Actions and seats are in the network's slots."""

    inputs: Tensor
    traits: Tensor
    legal: Tensor
    secrets: Tensor
    slots: Tensor  # the action taken
    log_probabilities: Tensor  # of that action, when it was taken
    values: Tensor  # the critic's estimate of the mover's reward
    returns: Tensor  # (decisions, players); column 0 is the mover's


class Collector:
    def __init__(
        self, tables: Tables, model: ActorCritic, config: PpoConfig, dtype: torch.dtype
    ) -> None:
        self.tables, self.model, self.config = tables, model, config
        self.device = model.network.head.weight.device
        inputs, traits = sizes(config.encoding, tables.rules.players)
        shape = config.steps + 1, config.games  # the extra step is where the batch stops
        self._seen = [
            torch.zeros(*shape, inputs, dtype=dtype, device=self.device),
            torch.zeros(*shape, ACTIONS, traits, dtype=torch.int8, device=self.device),
            torch.zeros(*shape, ACTIONS, dtype=torch.bool, device=self.device),
            torch.zeros(*shape, model.secret_size, dtype=dtype, device=self.device),
        ]

    @torch.no_grad()
    def collect(self, random: np.random.Generator) -> Batch:
        """Make `steps` decisions in every game. Games carry on from one batch to the next."""
        tables, rows, steps = self.tables, self.tables.rows, self.config.steps
        shape = steps, self.config.games
        movers, slots = np.empty(shape, np.int64), np.empty(shape, np.int64)
        chosen, values = np.empty(shape, np.float32), np.empty(shape, np.float32)
        seats = np.empty((*shape, tables.rules.players), np.int64)
        rewards, done = np.empty(seats.shape, np.float32), np.empty(shape, np.bool_)

        for step in range(steps):
            view, seats[step], log_probabilities, estimates = self._look(step)
            slots[step] = sample_slots(log_probabilities, view.legal, random.random(len(rows)))
            movers[step], values[step] = seats[step, :, 0], estimates[:, 0]
            chosen[step] = log_probabilities[rows, slots[step]]

            tables.step(view.actions[rows, slots[step]])
            rewards[step], done[step] = tables.rewards, tables.done
            rewards[step, rows, movers[step]] -= self.config.move_cost

        _, last_seats, _, estimates = self._look(steps)
        beyond = np.empty_like(estimates)
        np.put_along_axis(beyond, last_seats, estimates, axis=1)
        returns = seat_returns(movers, values, rewards, done, beyond, self.config.gae_lambda)
        returns = np.take_along_axis(returns, seats, axis=2)

        rest = (torch.from_numpy(a).to(self.device) for a in (slots, chosen, values, returns))
        return Batch(*(column[:steps].flatten(0, 1) for column in (*self._seen, *rest)))

    def _look(self, step: int) -> tuple[Encoded, Array, Array, Array]:
        """Store what the movers see. Also gives the seat in each slot, and the model's outputs."""
        tables = self.tables
        view = encode(self.config.encoding, tables.rules, *tables.observe())
        seats = (view.seats + tables.states["mover"][:, None]) % tables.rules.players
        secrets = secrets_of(tables.states, view.actions, seats, self.model.secret_size)
        arrays = view.inputs, view.traits, view.legal, secrets
        stored = [
            column[step].copy_(torch.from_numpy(array))
            for column, array in zip(self._seen, arrays, strict=True)
        ]
        log_probabilities, values, _ = self.model(*stored)
        return view, seats, log_probabilities.cpu().numpy(), values.cpu().numpy()
