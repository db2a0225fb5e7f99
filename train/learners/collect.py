"""Playing a batch of games for the learner to learn from."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...agents.encodings import Encoded, encode, sizes
from ...agents.networks import sample_slots
from ...engine.cards import ACTIONS
from ...engine.state import Array
from ...runner import Practice
from ...support import products
from ..config import PpoConfig
from .advantages import seat_returns
from .compiled import CompiledModel, can_compile
from .critic import ActorCritic, secrets_of


class Batch(NamedTuple):
    """One row for each decision of the learner. Actions and seats are in the network's slots."""

    inputs: Tensor
    traits: Tensor
    legal: Tensor
    secrets: Tensor
    memory: Tensor  # the mover's, before the decision
    slots: Tensor  # the action taken
    log_probabilities: Tensor  # of that action, when it was taken
    values: Tensor  # the critic's estimate of the mover's reward
    returns: Tensor  # (decisions, players); column 0 is the mover's
    sequences: Tensor  # a number that is the same for the decisions of one seat in one game


class Collector:
    def __init__(
        self, games: Practice, model: ActorCritic, config: PpoConfig, dtype: torch.dtype
    ) -> None:
        self.games, self.config, self._learner = games, config, model
        self.model = copy.deepcopy(model) if config.overlap else model
        self.compiled = CompiledModel(self.model, dtype) if can_compile(model, dtype) else None
        self.device = next(model.parameters()).device
        inputs, traits = sizes(config.encoding, games.rules.players)
        memory_size = model.network.memory_size
        shape = config.steps + 1, config.games  # the extra step is where the batch stops
        self._seen = [
            torch.zeros(*shape, inputs, dtype=dtype, device=self.device),
            torch.zeros(*shape, ACTIONS, traits, dtype=torch.int8, device=self.device),
            torch.zeros(*shape, ACTIONS, dtype=torch.bool, device=self.device),
            torch.zeros(*shape, model.secret_size, dtype=dtype, device=self.device),
            torch.zeros(*shape, memory_size, device=self.device),
        ]
        # While one batch is played, the one before it is still being learned from.
        self._spare = [column.clone() for column in self._seen] if config.overlap else self._seen
        self._inputs = products.aligned(config.games, inputs)
        self.memory = np.zeros((config.games, games.rules.players, memory_size), np.float32)
        self.deals = np.zeros(config.games, np.int64)  # the deal that each memory belongs to

    def collect(self, random: np.random.Generator) -> Batch:
        self.follow()
        return self.play(random)

    def follow(self) -> None:
        """Play with the learner's present weights from now on."""
        if self.model is not self._learner:
            self.model.load_state_dict(self._learner.state_dict())
        if self.compiled:
            self.compiled.refresh()

    @torch.no_grad()
    def play(self, random: np.random.Generator) -> Batch:
        """Make `steps` decisions in every game. Games carry on from one batch to the next."""
        games, rows, steps = self.games, self.games.rows, self.config.steps
        shape = steps, self.config.games
        self._seen, self._spare = self._spare, self._seen
        movers, slots, deals = np.empty((3, *shape), np.int64)
        chosen, values = np.empty(shape, np.float32), np.empty(shape, np.float32)
        seats = np.empty((*shape, games.rules.players), np.int64)
        rewards, done = np.empty(seats.shape, np.float32), np.empty(shape, np.bool_)

        for step in range(steps):
            view, seats[step], log_probabilities, estimates, memory = self._look(step)
            slots[step] = sample_slots(log_probabilities, view.legal, random.random(len(rows)))
            movers[step], values[step] = seats[step, :, 0], estimates[:, 0]
            chosen[step] = log_probabilities[rows, slots[step]]
            self.memory[rows, movers[step]], deals[step] = memory, games.deals

            games.step(view.actions[rows, slots[step]])
            rewards[step], done[step] = games.rewards, games.done
            rewards[step, rows, movers[step]] -= self.config.move_cost

        _, last_seats, _, estimates, _ = self._look(steps)
        beyond = np.empty_like(estimates)
        np.put_along_axis(beyond, last_seats, estimates, axis=1)
        returns = seat_returns(movers, values, rewards, done, beyond, self.config.gae_lambda)
        returns = np.take_along_axis(returns, seats, axis=2)

        sequences = (deals * games.rules.players + movers) * len(rows) + rows
        arrays = slots, chosen, values, returns, sequences
        rest = (torch.from_numpy(array).to(self.device) for array in arrays)
        return Batch(*(column[:steps].flatten(0, 1) for column in (*self._seen, *rest)))

    def _look(self, step: int) -> tuple[Encoded, Array, Array, Array, Array]:
        """Store what the movers see. Also gives the seat in each slot, and the model's outputs."""
        games = self.games
        stored = [column[step] for column in self._seen]
        out = (self._inputs, stored[1].numpy()) if stored[1].is_cpu else None
        view = encode(self.config.encoding, games.rules, *games.observe(), out)
        seats = (view.seats + games.states["mover"][:, None]) % games.rules.players
        secrets = secrets_of(games.states, view.actions, seats, self.model.secret_size)
        memory = self.memory[:, 0]
        if self.memory.size:
            self.memory[self.deals != games.deals] = 0
            memory = self.memory[games.rows, seats[:, 0]]
        self.deals[:] = games.deals
        arrays = view.inputs, view.traits, view.legal, secrets, memory
        for column, array in zip(stored, arrays, strict=True):
            if out is None or array is not out[1]:
                column.copy_(torch.from_numpy(array), non_blocking=True)
        if self.compiled:
            return view, seats, *self.compiled.play(arrays[:4]), memory
        outputs, values = self.model(*stored)
        results = outputs.log_probabilities, values, outputs.memory
        log_probabilities, estimates, memory = (tensor.cpu().numpy() for tensor in results)
        return view, seats, log_probabilities, estimates, memory
