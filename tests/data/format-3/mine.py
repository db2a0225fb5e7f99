import collections
import copy

import torch

import kozyri


class Mine(kozyri.Ppo):
    class Options(kozyri.Ppo.Options):
        pull: float = 0.5

    def setup(self):
        self.batches, self.olds = 0, collections.deque(maxlen=1)
        self.scale = torch.nn.Parameter(torch.ones(()))

    def loss(self, batch, outputs):
        gaps = [(outputs.values - old(batch).values).square().mean() for old in self.olds]
        return super().loss(batch, outputs) + self.options.pull * self.scale * sum(gaps)

    def after_batch(self):
        self.batches += 1
        self.olds.append(copy.deepcopy(self.network).requires_grad_(False))
        self.log("batches", self.batches)
