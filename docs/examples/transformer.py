"""A small transformer over the cards and the latest moves, against the built-in network.

python transformer.py [SECONDS [SEEDS [DEALS]]]
"""

import sys

import torch
from torch import nn

import kozyri

# A transformer makes few moves in a minute, so small batches give it more steps.
SMALL_BATCHES = {"games": 128, "steps": 16, "minibatch": 256, "learning_rate": [4e-3, 0]}


class Transformer(nn.Module):
    """It has a token for each card, for `take` and for each move. One head scores every action."""

    reads = ("cards", "history")
    history_size = 8
    weighs_traits = 32  # as the built-in network does under `matchups`

    def __init__(self, inputs, players, card_features, width=32):
        super().__init__()
        self.position, self.card = nn.Linear(inputs, width), nn.Linear(card_features, width)
        self.seat, self.kind = nn.Embedding(1 + players, width), nn.Embedding(1 + 4, width)
        self.age = nn.Parameter(torch.zeros(self.history_size, width))
        self.take = nn.Parameter(torch.zeros(1, 1, width))
        self.layer = nn.TransformerEncoderLayer(
            width, nhead=1, dim_feedforward=width, dropout=0, batch_first=True, norm_first=True
        )
        self.policy, self.traits = nn.Linear(width, 1), nn.Linear(width, self.weighs_traits)
        self.value, self.critic_features = nn.Linear(width, players), width
        for head in (self.policy, self.traits, self.value):  # It begins by playing at random.
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)

    def hidden_matrices(self):
        return [self.position.weight, *(w for w in self.layer.parameters() if w.dim() == 2)]

    def forward(self, x, cards, history):
        actions = torch.cat([self.card(cards), self.take.expand(len(x), -1, -1)], dim=1)

        # A move begins as its action's token. The -1 before the first move embeds as a blank.
        seats, slots, kinds = history.unbind(dim=2)
        played = actions.take_along_dim(slots[:, :, None].clamp(min=0), dim=1)
        played = played.masked_fill(slots[:, :, None] < 0, 0)
        moves = played + self.seat(seats + 1) + self.kind(kinds + 1) + self.age

        # Every token is told the position, and that of `take` also sums the game up.
        tokens = self.layer(torch.cat([actions, moves], dim=1) + self.position(x).relu()[:, None])
        scores, summary = self.policy(tokens[:, :37])[:, :, 0], tokens[:, 36]
        return torch.cat([scores, self.traits(summary)], dim=1), self.value(summary), summary


def contest(seconds=75, seeds=5, deals=300, batches=SMALL_BATCHES):
    """Train the transformer for so long, and the built-in network for as many moves and seconds."""

    def runs(**config):
        seldom = {"points": 1, "deals": 1}  # so that the time goes to learning
        return [kozyri.fit("kryt", seed=s, evaluation=seldom, **config) for s in range(seeds)]

    def moves(group):
        return sum(run.moves for run in group) // seeds

    transformers = runs(ppo={**batches, "network": Transformer}, total_seconds=seconds)
    groups = {
        "transformer": transformers,
        "mlp, equal moves": runs(ppo=batches, total_moves=moves(transformers)),
        "mlp, equal seconds": runs(total_seconds=seconds),  # with its own large batches
    }
    for name, group in groups.items():
        print(f"{name}: {moves(group):,} moves in a run")
    return kozyri.compare(groups, deals=deals, trust_code=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    print(contest(*map(int, sys.argv[1:])))
