"""`algorithm: dmc`: Deep Monte Carlo, as in DouZero. A move's value is fitted to how games ended.

The network is the built-in `mlp`, read as a duelling one: a move's value is the position's, plus
`temperature` times its logit's lead over the mean. So the policy that any checkpoint plays is the
Boltzmann one over those values, and gaps of a hundredth of a reward do not drown in the noise of
the optimiser's steps.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...agents.base import Agent
from ...agents.encodings import encode
from ...agents.networks import Architecture, Network, NetworkAgent, sample_slots
from ...engine.observation import new_buffers, observe_movers
from ...engine.state import STATE, Array, derive_seed
from ...runner import Practice
from ...support.randomness import seeded_globals
from ...support.tensors import Tensors
from ..config import Config, scheduled
from . import losses
from .base import WEIGHTS_STREAM, Learner
from .building import optimizers_of
from .pool import Pool
from .team import Team

_DECISION = np.dtype([("action", np.int64), ("game", np.int64), ("earlier", np.int64)])


class Sample(NamedTuple):
    states: Array
    actions: Array
    returns: Array  # (decisions, players), by seat


class DmcLearner(Learner):
    model: Network

    def __init__(self, config: Config, team: Team, opponents: Mapping[str, Agent]) -> None:
        super().__init__(config, team, opponents)
        dmc = config.dmc
        args = {"hidden": list(dmc.hidden), "activation": "relu", "traits": True}
        with seeded_globals(derive_seed(config.seed, WEIGHTS_STREAM)):
            self.model = Network(Architecture("cards", "mlp", args), self.rules.players)
        self.model.to(self.device)
        self.optimizers = optimizers_of(self.model, self.model.hidden_matrices(), dmc.weight_decay)
        self.pool = Pool(config.pool, self.rules, self.policy(), opponents)
        lineups = self.pool.lineups(dmc.games)
        self.games = Practice(self.rules, self.pool.agents, lineups, skip_forced=True)

    def policy(self) -> Network:
        return self.model if self.device.type == "cpu" else self.model.frozen()

    def start_from(self, weights: Tensors) -> None:
        self.model.take(weights)

    def _learn(self, progress: float) -> dict[str, float]:
        dmc = self.config.dmc
        rate, epsilon = (scheduled(s, progress) for s in (dmc.learning_rate, dmc.epsilon))
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate
        sample, errors = self._play(epsilon), []
        number = -(-dmc.games * dmc.steps // dmc.minibatch)  # the same on every rank
        for _ in range(dmc.epochs):
            order = self.random.permutation(max(len(sample.actions), number)) % len(sample.actions)
            for rows in np.array_split(order, number):
                self.model.zero_grad()
                of_moves, of_positions = self._errors(sample, rows)
                (of_moves / dmc.temperature + of_positions).backward()
                self.team.average([w.grad for w in self.model.parameters() if w.grad is not None])
                for optimizer in self.optimizers:
                    optimizer.step()
                errors.append(of_moves.detach())
        error = torch.stack(errors).mean()
        return {"dmc/loss": error.item(), "dmc/learning_rate": rate, "dmc/epsilon": epsilon}

    def _play(self, epsilon: float) -> Sample:
        """Play each game to its end, and keep a uniform sample of all the learner's decisions."""
        games, dmc, random = self.games, self.config.dmc, self.random
        judge, room = NetworkAgent(self.policy(), self.rules).judge(), dmc.games * dmc.steps
        states, notes = np.empty(room, STATE), np.empty(room, _DECISION)
        rewards, made = np.zeros((2, *games.rewards.shape), np.float32)
        running, seen = games.rows, 0
        while len(running):
            observations, masks = games.observe(running)
            logs, legal = judge(observations, masks)[0], masks != 0
            exploring = random.random(len(running)) < epsilon
            logs[exploring] = -np.log(legal[exploring].sum(axis=1, keepdims=True))
            actions = sample_slots(logs, legal, random.random(len(running)))

            counts = seen + np.arange(len(running))  # reservoir sampling
            places = np.where(counts < room, counts, random.integers(counts + 1))
            kept, movers = places < room, games.states["mover"][running]
            states[places[kept]] = games.states[running[kept]]
            for name, values in zip(
                _DECISION.names or (), (actions, running, made[running, movers]), strict=True
            ):
                notes[name][places[kept]] = values[kept]
            made[running, movers] += 1
            seen += len(running)

            games.step(actions, running)
            rewards += games.rewards
            running = running[~games.done[running]]

        states, notes = states[:seen], notes[:seen]
        returns, mover = rewards[notes["game"]], (np.arange(len(notes)), states["mover"])
        returns[mover] -= dmc.move_cost * (made[notes["game"]][mover] - notes["earlier"])
        return Sample(states, notes["action"], returns)

    def _errors(self, sample: Sample, rows: Array) -> tuple[Tensor, Tensor]:
        """Of the values of the moves that were made, and of every seat's value of the position."""
        observations, masks = new_buffers(self.rules, len(rows))
        observe_movers(sample.states, rows, observations, masks)
        view = encode("cards", self.rules, observations, masks)
        seats = (view.seats + sample.states["mover"][rows, None]) % self.rules.players
        slots = (view.actions == sample.actions[rows, None]).argmax(axis=1)[:, None]
        arrays = view.inputs, view.traits, view.legal, slots, sample.returns[rows[:, None], seats]
        *seen, taken, returns = (torch.from_numpy(array).to(self.device) for array in arrays)

        logs, values, *_ = self.model(*seen)
        leads = logs.gather(1, taken) - (logs.exp().detach() * logs).sum(dim=1, keepdim=True)
        temperature = self.config.dmc.temperature
        moves = losses.squared_error(values[:, :1].detach() + temperature * leads, returns[:, :1])
        return moves, losses.squared_error(values, returns)
