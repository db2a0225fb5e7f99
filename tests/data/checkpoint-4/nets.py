import torch


class Net(torch.nn.Module):
    memory_size = 2

    def __init__(self, inputs, players):
        super().__init__()
        self.body, self.head = torch.nn.Linear(inputs + 2, 2), torch.nn.Linear(2, 37 + players)

    def forward(self, x, memory):
        memory = self.body(torch.cat([x, memory], dim=1)).tanh()
        return *self.head(memory).split(37, dim=1), memory
