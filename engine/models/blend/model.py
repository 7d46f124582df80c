"""The network that weighs a shortlist's signals."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, silu

from engine.arrays import Ints, locate
from engine.graph.adjacency import Adjacency, both_directions
from engine.models.blend.config import BlendConfig
from engine.models.blend.embeddings import EMBEDDED, Embeddings
from engine.models.blend.shortlists import SIGNALS
from engine.models.encoder.model import Encoder


class Blend(nn.Module):
    table: Tensor  # [nodes, width] TransE
    translations: Tensor  # [relations, width]
    keys: Tensor  # [nodes] digests, by which the table is matched to a later snapshot

    def __init__(self, config: BlendConfig) -> None:
        super().__init__()
        self.config, hidden, relations = config, config.hidden, len(config.relations)
        self.encoder = Encoder(config.encoder) if config.encoder else None
        self.first, self.second = nn.Linear(SIGNALS, hidden), nn.Linear(hidden, hidden)
        self.rivals = nn.Linear(2 * hidden, hidden, bias=False)
        self.out, self.direct = nn.Linear(hidden, 2), nn.Linear(SIGNALS, 2, bias=False)
        # What each direction of one graph makes of the signals. The last two are for new ones.
        self.habits = nn.Parameter(torch.zeros(2 * relations + 2, SIGNALS))
        for silent in (self.out.weight, self.direct.weight, self.first.weight[:, -EMBEDDED:]):
            silent.detach().zero_()
        self.register_buffer("table", torch.zeros(config.nodes, config.width, dtype=torch.float16))
        self.register_buffer(
            "translations", torch.zeros(relations * bool(config.nodes), config.width)
        )
        self.register_buffer("keys", torch.zeros(config.nodes, dtype=torch.int64))

    def forward(self, shares: Tensor, signals: Tensor, kinds: Tensor) -> tuple[Tensor, Tensor]:
        """[queries, listed] twice: each node's log share, not yet normalised; and the log-odds
        that it is among the edges hidden, if a tenth of them are."""
        hidden = silu(self.first(signals))
        weights = torch.stack([shares, shares / 4], dim=1).softmax(dim=-1)
        hidden = hidden + silu(
            self.second(hidden) + self.rivals((weights @ hidden).flatten(1))[:, None]
        )
        change, odds = (self.out(hidden) + self.direct(signals)).unbind(-1)
        change = change + (signals * self.habits[kinds, None]).sum(-1)
        return shares + change, shares + odds

    def kinds(self, relations: Sequence[str]) -> Ints:
        """[directions] each one's row of `habits`."""
        return both_directions(self._numbers(relations))

    def embeddings(
        self, graph: Adjacency, identities: Ints, relations: Sequence[str]
    ) -> Embeddings | None:
        if not self.config.nodes:
            return None
        table, translations = (
            pad(part, (0, 0, 0, 1)).float().cpu().numpy()
            for part in (self.table, self.translations)
        )
        rows = locate(identities, self.keys.cpu().numpy())
        return Embeddings(graph, table[rows], translations[self._numbers(relations)])

    def _numbers(self, relations: Sequence[str]) -> Ints:
        known = {name: number for number, name in enumerate(self.config.relations)}
        return np.array([known.get(name, len(known)) for name in relations], int)
