"""What a graph's own TransE vectors say about a shortlist."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, evenly
from engine.graph.adjacency import Adjacency, forward, relation_of

EMBEDDED = 5
_FELLOWS = 16


class Embeddings(NamedTuple):
    graph: Adjacency
    vectors: Floats  # [nodes, width] of unit length, or zero for a node that came after training
    translations: Floats  # [relations, width]

    def __call__(self, heads: Ints, direction: int, nodes: Ints) -> Floats:
        """[queries, some, EMBEDDED]: how near each is to h + r, to h, and to the known answers."""
        sign = 1 if direction == forward(relation_of(direction)) else -1
        own, listed = self.vectors[heads], self.vectors[nodes]
        query, edges = evenly(*self.graph.edge_ranges(heads, 0 * heads + direction), _FELLOWS)
        fellows = np.zeros_like(own)
        np.add.at(fellows, query, self.vectors[self.graph.neighbours[edges]])
        aims = np.stack([own + sign * self.translations[relation_of(direction)], own, fellows], -1)
        near = 4 * listed @ (aims / (np.linalg.norm(aims, axis=1, keepdims=True) + 1e-6))
        behind = near[..., ::2] - near[..., ::2].max(axis=1, keepdims=True)
        trained = listed.any(axis=-1) & own.any(axis=-1, keepdims=True)
        return np.concatenate([near, behind], axis=-1) * trained[..., None]
