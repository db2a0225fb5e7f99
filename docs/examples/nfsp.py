"""Neural fictitious self-play. DQN learns a best response, and `self.network` imitates the
average of all its responses so far. That average is the agent that is saved.

    kozyri train kryt algorithm=nfsp.py:Nfsp learner.anticipation=0.2
"""

import copy

import torch

import kozyri

SEEN = "inputs", "traits", "legal"


class Buffer:
    """The latest rows, or as a reservoir, a uniform sample of all that were ever added."""

    def __init__(self, room, reservoir=False):
        self.room, self.reservoir, self.added, self.rows = room, reservoir, 0, None

    def add(self, batch):
        counts = self.added + torch.arange(len(batch))
        drawn = (
            (torch.rand(len(batch)) * (counts + 1)).long() if self.reservoir else counts % self.room
        )
        places = torch.where(counts < self.room, counts, drawn)
        latest = {place: row for row, place in enumerate(places.tolist()) if place < self.room}
        if latest:
            self.rows = self.rows or batch[torch.zeros(self.room, dtype=torch.int64)]
            self.rows[torch.tensor([*latest])] = batch[torch.tensor([*latest.values()])]
        self.added += len(batch)

    def draw(self, size):
        return torch.randint(min(self.added, self.room), (size,))


class Nfsp(kozyri.Learner):
    class Options(kozyri.Learner.Options):
        steps: int = 16
        minibatch: int = 512
        learning_rate: tuple[float, float] = (3e-3, 0.0)
        anticipation: float = 0.1  # the share of its games that a seat plays by the best response
        epsilon: tuple[float, float] = (0.06, 0.0)  # the chance that the response explores
        updates: int = 8  # of each network, for each batch
        replay: int = 20_000
        reservoir: int = 100_000

    def setup(self):
        o = self.options
        self.response = self.new_network()
        self.target = copy.deepcopy(self.response).requires_grad_(False)
        self.of_average, self.of_response = (
            self.new_optimizers(network.parameters(), network.hidden_matrices())
            for network in (self.network, self.response)
        )
        self.before, self.after = Buffer(o.replay), Buffer(o.replay)
        self.choices = Buffer(o.reservoir, reservoir=True)
        self.coins = torch.rand(100_003, device=self.device) < o.anticipation

    def responds(self, batch):
        """One coin for each seat in each game."""
        return self.coins[batch.sequences % len(self.coins)]

    def act(self, seen):
        average, epsilon = self.network(seen), self.scheduled(self.options.epsilon)
        best = torch.nn.functional.one_hot(self.response(seen).log_probabilities.argmax(dim=1), 37)
        chances = (1 - epsilon) * best + epsilon * seen.legal / seen.legal.sum(dim=1, keepdim=True)
        logs = torch.where(self.responds(seen)[:, None], chances.log(), average.log_probabilities)
        return average._replace(log_probabilities=logs)

    def learn(self):
        o = self.options
        batch = self.games.play(self.act, o.steps)
        before, after = batch.transitions()
        self.before.add(before.only(*SEEN, "slots", "reward", "final"))
        self.after.add(after.only(*SEEN))
        self.choices.add(batch.only(*SEEN, "slots")[self.responds(batch)])

        for _ in range(o.updates if self.before.added and self.choices.added else 0):
            rows = self.before.draw(o.minibatch)
            self.update(
                self.q_loss(self.before.rows[rows], self.after.rows[rows]), self.of_response
            )
            chosen = self.choices.rows[self.choices.draw(o.minibatch)]
            imitation = -self.network(chosen).log_probabilities.gather(1, chosen.slots[:, None])
            self.log("imitation", imitation)
            self.update(imitation.mean(), self.of_average)

    def q_loss(self, before, after):
        """A duelling network: a move is worth the position's value, less its logit's shortfall."""
        logs, values, *_ = self.response(before)
        q = values[:, 0] + logs.gather(1, before.slots[:, None])[:, 0] - logs.amax(dim=1)
        ahead = self.target(after).values[:, 0] * ~before.final
        self.log("q_loss", loss := (q - before.reward - ahead).square().mean())
        return loss

    def after_batch(self):
        self.target.load_state_dict(self.response.state_dict())
