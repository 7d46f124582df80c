"""What the ComplEx vectors (Trouillon et al., 2016) that were learnt for one graph say of a
shortlist. They remember far more of a dense graph than a few hops can reach."""

from typing import NamedTuple

import torch
from torch import Tensor

from engine.arrays import Floats, Ints
from engine.graph.adjacency import inverse

VECTOR_WIDTH, VECTOR_SIGNALS = 256, 7


def turned(vectors: Tensor, turns: Tensor) -> Tensor:
    """The product of complex numbers, each held as two neighbouring floats."""
    one, other = (torch.view_as_complex(x.unflatten(-1, (-1, 2))) for x in (vectors, turns))
    return torch.view_as_real(one * other).flatten(-2)


class Vectors(NamedTuple):
    table: Tensor  # [nodes that were learnt, width]
    turns: Tensor  # [directions that were learnt, width]
    rows: Ints  # [nodes] in the table, or -1

    def signals(self, heads: Ints, kind: int, nodes: Ints) -> Floats:
        """[queries, listed, VECTOR_SIGNALS], all zero where a node or the relation is new."""
        known = (self.rows[heads, None] >= 0) & (self.rows[nodes] >= 0) & (nodes >= 0)
        mask = torch.as_tensor(known & (kind < len(self.turns)), device=self.table.device)
        head, listed = (self.table[self.rows[some]].float() for some in (heads, nodes))
        there, back = (self.turns[way % len(self.turns)] for way in (kind, inverse(kind)))
        conjugate = back * back.new_tensor([1, -1]).repeat(len(back) // 2)
        # [queries, listed, 2]: as asked, and as the other end would see it
        scores = listed @ torch.stack([turned(head, there), turned(head, conjugate)], dim=-1)
        shares = scores.masked_fill(~mask[..., None], -100).log_softmax(dim=1)
        parts = [scores / 4, (shares.clamp(min=-12) + 4) / 2, 2 * shares.exp(), mask[..., None]]
        return (torch.cat(parts, dim=-1) * mask[..., None]).cpu().numpy()
