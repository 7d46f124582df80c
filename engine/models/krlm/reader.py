"""The part of the predictor that scores candidates by their text."""

import torch
from torch import Tensor, nn

from engine.models.krlm.library import CLUES, TRAITS


class Reader(nn.Module):
    """Weighs the clues by what the relation is like. Starts out adding nothing."""

    def __init__(self, context_width: int, width: int = 48) -> None:
        super().__init__()
        self.query = nn.Sequential(
            nn.Linear(TRAITS + context_width, width), nn.ReLU(), nn.Linear(width, width + CLUES)
        )
        self.clues = nn.Linear(CLUES + 1, width, bias=False)
        self.out = nn.Linear(width, 1, bias=False)
        self.gates = nn.Parameter(torch.zeros(CLUES))
        nn.init.zeros_(self.out.weight)

    def forward(self, clues: Tensor, traits: Tensor, context: Tensor, belief: Tensor) -> Tensor:
        """[queries, nodes]"""
        shift, gates = self.query(torch.cat([traits, context / 4], dim=1)).split(
            [self.out.in_features, CLUES], 1
        )
        certainty = 1 + belief.clamp(min=1e-7).log()[..., None] / 6
        hidden = self.clues(torch.cat([clues, certainty], dim=-1)) + shift[:, None]
        return (self.out(hidden.relu_()) + clues @ (self.gates * (1 + gates))[..., None]).squeeze(
            -1
        )
