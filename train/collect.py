"""Playing a batch of games for the learner to learn from."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..agents.encoding import Encoded, encode, sizes
from ..agents.network import Network, sample_slots
from ..engine.cards import ACTIONS
from ..engine.state import Array
from ..envs.tables import Tables
from .advantages import seat_returns
from .config import PpoConfig


class Batch(NamedTuple):
    """One row for each decision of the learner. Actions and seats are in the network's slots."""

    inputs: Tensor
    traits: Tensor
    legal: Tensor
    slots: Tensor  # the action taken
    log_probabilities: Tensor  # of that action, when it was taken
    values: Tensor  # the mover's estimate of its own reward
    returns: Tensor  # (decisions, players); column 0 is the mover's


class Collector:
    def __init__(
        self, tables: Tables, network: Network, config: PpoConfig, dtype: torch.dtype
    ) -> None:
        self.tables, self.network, self.config = tables, network, config
        self.device = network.head.weight.device
        inputs, traits = sizes(network.architecture.encoding, tables.rules.players)
        shape = config.steps, config.games
        self._inputs = torch.zeros(*shape, inputs, dtype=dtype, device=self.device)
        self._traits = torch.zeros(*shape, ACTIONS, traits, dtype=torch.int8, device=self.device)
        self._legal = torch.zeros(*shape, ACTIONS, dtype=torch.bool, device=self.device)

    @torch.no_grad()
    def collect(self, random: np.random.Generator) -> Batch:
        """Make `steps` decisions in every game. Games carry on from one batch to the next."""
        tables, rows = self.tables, self.tables.rows
        shape = self.config.steps, self.config.games
        movers, slots = np.empty(shape, np.int64), np.empty(shape, np.int64)
        chosen, values = np.empty(shape, np.float32), np.empty(shape, np.float32)
        seats = np.empty((*shape, tables.rules.players), np.int64)
        rewards, done = np.empty(seats.shape, np.float32), np.empty(shape, np.bool_)

        for step in range(self.config.steps):
            seen, seats[step] = self._look()
            for stored, array in (
                (self._inputs, seen.inputs),
                (self._traits, seen.traits),
                (self._legal, seen.legal),
            ):
                stored[step].copy_(torch.from_numpy(array))
            outputs = self.network(self._inputs[step], self._traits[step], self._legal[step])
            log_probabilities, estimates = (output.cpu().numpy() for output in outputs)
            slots[step] = sample_slots(log_probabilities, seen.legal, random.random(len(rows)))
            movers[step], values[step] = seats[step, :, 0], estimates[:, 0]
            chosen[step] = log_probabilities[rows, slots[step]]

            tables.step(seen.actions[rows, slots[step]])
            rewards[step], done[step] = tables.rewards, tables.done
            rewards[step, rows, movers[step]] -= self.config.move_cost

        returns = seat_returns(
            movers, values, rewards, done, self._values_beyond(), self.config.gae_lambda
        )
        returns = np.take_along_axis(returns, seats, axis=2)
        rest = (torch.from_numpy(a).to(self.device) for a in (slots, chosen, values, returns))
        return Batch(*(t.flatten(0, 1) for t in (self._inputs, self._traits, self._legal, *rest)))

    def _look(self) -> tuple[Encoded, Array]:
        """What the movers see, and the seat number in each of the network's seat slots."""
        tables = self.tables
        seen = encode(self.network.architecture.encoding, tables.rules, *tables.observe())
        return seen, (seen.seats + tables.states["mover"][:, None]) % tables.rules.players

    def _values_beyond(self) -> Array:
        """Each seat's value where the batch stops, as the seat to move sees it."""
        seen, seats = self._look()
        inputs, traits, legal = (
            torch.from_numpy(array).to(self.device)
            for array in (seen.inputs, seen.traits, seen.legal)
        )
        values = np.empty(seats.shape, np.float32)
        estimates = self.network(inputs.to(self._inputs.dtype), traits, legal)[1]
        np.put_along_axis(values, seats, estimates.cpu().numpy(), axis=1)
        return values
