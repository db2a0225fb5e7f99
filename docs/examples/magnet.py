"""Magnetic mirror descent: PPO with a pull towards a slow copy of its own policy, the magnet.

kozyri train kryt algorithm=magnet.py:Magnet ppo.pull=0.1
"""

import copy

import torch
from pydantic import Field

import kozyri


class Magnet(kozyri.Ppo):
    class Options(kozyri.Ppo.Options):
        pull: float = Field(0.05, ge=0)  # the weight of the KL divergence from the magnet
        drift: float = Field(0.05, ge=0, le=1)  # the share of the way that it follows, each batch

    def setup(self):
        self.magnet = copy.deepcopy(self.network).requires_grad_(False)

    def loss(self, batch, outputs):
        logs, theirs = outputs.log_probabilities, self.magnet(batch).log_probabilities
        kl = batch.mean((logs.softmax(dim=1) * (logs - theirs)).sum(dim=1))
        self.log("kl", kl)
        return super().loss(batch, outputs) + self.options.pull * kl

    @torch.no_grad()
    def after_batch(self):
        for slow, now in zip(self.magnet.parameters(), self.network.parameters(), strict=True):
            slow.lerp_(now, self.options.drift)
