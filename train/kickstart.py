"""Kickstarting: PPO whose policy is also pulled towards teachers, one for each table."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from ..agents.base import Agent
from ..agents.loading import build_agent
from ..agents.locate import find_champion
from ..engine.rules import Rules
from ..nn.building import load_network
from ..nn.checkpoint import Checkpoint
from ..nn.growth import grown
from ..nn.network import Network, Outputs
from ..support.errors import KozyriError
from .config.algorithms import PpoOptions
from .ppo import Ppo
from .rollout import Batch

_GENERATION = "2"
_MOST_PLAYERS = 4  # That generation is weak at larger tables.


class Kickstart(Ppo):
    """The teachers are the second champions, at the tables that they were trained for."""

    class Options(PpoOptions):
        # The weight of the KL divergence falls geometrically from the first value to the second.
        teacher_weight: tuple[float, float] = (1.0, 0.02)

    def setup(self) -> None:
        if self.options.encoding != "general" or min(self.options.teacher_weight) <= 0:
            raise KozyriError("Kickstart needs ppo.encoding=general, and a teacher_weight above 0")
        usual = {Rules.of(self.rules.game, n) for n in range(2, _MOST_PLAYERS + 1)}
        self.teachers = nn.ModuleDict(
            {str(n): self._teacher(table) for n, table in enumerate(self.tables) if table in usual}
        )

    def loss(self, batch: Batch, outputs: Outputs) -> Tensor:
        seen, logs = batch.only("inputs", "traits", "legal"), outputs.log_probabilities
        targets = torch.zeros_like(logs)
        for number, teacher in self.teachers.items():
            if len(rows := (batch.table == int(number)).nonzero()[:, 0]):
                targets[rows] = teacher(seen[rows]).log_probabilities.softmax(dim=1)
        self.log(
            "teacher_kl", kl := batch.mean((targets.xlogy(targets) - targets * logs).sum(dim=1))
        )
        weight = math.exp(self.scheduled([*map(math.log, self.options.teacher_weight)]))
        return super().loss(batch, outputs) + weight * kl

    def _agents_learned_from(self) -> list[Agent]:
        taught = (self.tables[int(number)] for number in self.teachers)
        champions = [build_agent(f"champion:{_GENERATION}", table) for table in taught]
        return [*super()._agents_learned_from(), *champions]

    def _teacher(self, table: Rules) -> Network:
        """The table's champion, grown to the student's encoding so that both read one input."""
        champion = load_network(Checkpoint.load(find_champion(table, _GENERATION)))
        teacher = Network(replace(champion.architecture, encoding="general"), table.players)
        teacher.take(grown(champion, teacher))
        return teacher.requires_grad_(False)
