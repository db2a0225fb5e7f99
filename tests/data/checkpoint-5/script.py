"""The script that wrote the checkpoint. Loading that runs only what the class needs of it."""

import torch

import kozyri


class Net(torch.nn.Linear):
    def __init__(self, inputs, players):
        super().__init__(2, 37 + players)

    def forward(self, x):
        return super().forward(x[:, :2]).split(37, dim=1)


kozyri.save_network(Net(368, 2), "net.safetensors", "kryt")
