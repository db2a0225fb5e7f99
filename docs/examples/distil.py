"""Distilling search into a network of your own, in plain torch.

python distil.py [GAMES]
kozyri rank student.safetensors greedy --trust-code
"""

import sys

import numpy as np
import torch
from torch import nn

import kozyri


class Student(nn.Module):
    weighs_traits = True

    def __init__(self, inputs, players, width=128):
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.policy, self.value = nn.Linear(width, 37 + 16), nn.Linear(width, players)

    def forward(self, x):
        hidden = self.body(x)
        return self.policy(hidden), self.value(hidden)


def distil(games=1000, teacher="search:50", epochs=10):
    # Against a weak rival, the teacher meets positions like those that the student will.
    agents, more = [teacher, "greedy"], {"encoding": "cards", "policy": True}
    frame = kozyri.collect(agents, games=games, out="search.parquet", **more).to_dataframe()
    frame = frame[frame["agent"] == teacher]
    inputs, traits, legal, actions, by_action, value = (
        torch.from_numpy(np.stack(frame[column]))
        for column in ("inputs", "traits", "legal", "actions", "probabilities", "value")
    )
    traits, target = traits.unflatten(1, (37, 16)), by_action.gather(1, actions)

    student = Student(inputs.shape[1], players=2)
    optimizer = torch.optim.AdamW(student.parameters(), 3e-3, weight_decay=0.1)
    for _ in range(epochs):
        for rows in torch.randperm(len(inputs)).split(256):
            logits, values = student(inputs[rows])
            scores = logits[:, :37] + (traits[rows] / 32 * logits[:, None, 37:]).sum(dim=2)
            logs = scores.masked_fill(~legal[rows], -1e9).log_softmax(dim=1)
            both = torch.stack([value[rows], -value[rows]], dim=1)
            loss = -(target[rows] * logs).sum(dim=1).mean() + (values - both).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return kozyri.save_network(student, "student.safetensors", "kryt", players=2, encoding="cards")


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(kozyri.rank([distil(*map(int, sys.argv[1:])), "counter"], vs="greedy", trust_code=True))
