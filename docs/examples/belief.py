"""A search of your own, in worlds from a learned belief about the rival's hand, or uniform ones.

python belief.py [DEALS]
"""

import sys

import numpy as np
import torch
from torch import nn

import kozyri

champion = kozyri.load_agent("champion", "kryt", seed=0)


def positions(games, seed):
    """Those of the champion's games with itself, as long as the stock leaves a hand in doubt."""
    batch, parts = kozyri.GameBatch.deal("kryt", size=games, seed=seed), []
    while len(batch):
        parts.append(batch[:])
        batch.step(champion.act_batch(batch.observation, batch.action_mask))
        stock = kozyri.decode(batch.observation)["stock_size"][:, 0] * 36
        batch = batch[(stock > 1.5) & ~batch.done]
    return kozyri.GameBatch.of(parts)


def learn_belief(games=2000, epochs=3):
    """A function from observations to weights. A network guesses the rival's unseen cards."""
    met = positions(games, seed=0)
    seen = kozyri.encode(met.observation, met.action_mask, "kryt")
    rival = np.take_along_axis(met.hands[range(len(met)), 1 - met.seat], seen.actions[:, :36], 1)
    inputs, held = torch.from_numpy(seen.inputs), torch.from_numpy(rival).float()

    network = nn.Sequential(nn.Linear(inputs.shape[1], 128), nn.ReLU(), nn.Linear(128, 36))
    optimizer = torch.optim.Adam(network.parameters(), 2e-3)
    for _ in range(epochs):
        for rows in torch.randperm(len(inputs)).split(256):
            logits, unseen = network(inputs[rows]), inputs[rows, :36]
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(logits, held[rows], unseen).backward()
            optimizer.step()

    @torch.no_grad()
    def belief(observations, masks):
        seen, weights = kozyri.encode(observations, masks, "kryt"), np.ones((len(masks), 2, 36))
        odds = network(torch.from_numpy(seen.inputs)).exp().numpy()
        np.put_along_axis(weights[:, 1], seen.actions[:, :36], odds, axis=1)  # from slots to cards
        return weights

    return belief


class Search:
    """Tries the champion's three likeliest moves in each world, and lets the champion play on."""

    def __init__(self, belief=None, worlds=8, depth=12):
        self.belief, self.worlds, self.depth = belief, worlds, depth
        self.random = np.random.default_rng(0)

    def act(self, observation):
        return self.act_batch(observation["observation"][None], observation["action_mask"][None])[0]

    def act_batch(self, observations, masks):
        priors, _ = champion.assess_batch(observations, masks)
        tried = priors >= np.sort(priors)[:, [-3]].clip(1e-4)
        rows, moves = np.nonzero(tried & (tried.sum(axis=1, keepdims=True) > 1))
        weights = self.belief(observations, masks) if self.belief else None
        options = {"worlds": self.worlds, "seed": self.random.integers(2**32), "weights": weights}
        worlds = kozyri.GameBatch.sample(observations, "kryt", **options)

        games = worlds[(rows[:, None] * self.worlds + np.arange(self.worlds)).ravel()]
        games.step(moves.repeat(self.worlds))
        returns = np.zeros(len(games))
        for _ in range(self.depth):  # The mean of the values on the way is steadier than the last.
            chances, values = champion.assess_batch(games.observation, games.action_mask)
            returns += games.rewards[:, 0] + values[range(len(games)), -games.seat]  # of seat 0
            drawn = (chances / self.random.exponential(size=chances.shape)).argmax(axis=1)
            games.step(drawn)

        scores = np.where(tried, 0.02 * np.log(priors + 1e-9), -np.inf)
        scores[rows, moves] += returns.reshape(-1, self.worlds).mean(axis=1) / self.depth
        return scores.argmax(axis=1)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    agents = {"belief": Search(learn_belief()), "uniform": Search()}
    print(kozyri.rank(agents, vs="champion", deals=sys.argv[1] if sys.argv[1:] else 2500))
