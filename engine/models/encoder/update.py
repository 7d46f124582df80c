"""The node update that eqs. 11 and 12 share."""

import torch
from torch import Tensor, nn


class Update(nn.Module):
    """ReLU(Update([state || messages])), with ULTRA's layer norm, in two halves.

    The first half is linear, so it can be applied to a background and a deviation separately.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(width, width, bias=False)
        self.incoming = nn.Linear(width, width, bias=False)
        self.bias = nn.Parameter(torch.zeros(width))
        self.norm = nn.LayerNorm(width)

    def mix(self, states: Tensor, messages: Tensor, offset: Tensor) -> Tensor:
        mixed = torch.addmm(offset, states, self.own.weight.T)
        return mixed.addmm_(messages, self.incoming.weight.T)

    def activate(self, mixed: Tensor) -> Tensor:
        return torch.relu_(self.norm(mixed))

    def forward(self, states: Tensor, messages: Tensor) -> Tensor:
        return states + self.activate(self.mix(states, messages, self.bias))


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(inplace=True), nn.Linear(hidden, outputs)
    )
