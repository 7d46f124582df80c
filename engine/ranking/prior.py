"""How many answers a query is likely to lack, from counts alone.

If a small share m of all edges is missing at random, a node with c answers lacks about
m (c + 1) n[c + 1] / n[c] more, where n[c] counts the comparable nodes with c answers (Robbins's
estimate). So where nobody has two birthplaces, nobody with one is asked for another.
"""

from collections.abc import Iterable

import numpy as np

from engine.arrays import Floats, Ints, Mask
from engine.graph.adjacency import forward, relation_of
from engine.graph.relation_graph import RelationGraph
from engine.models.scores import Queries
from engine.ranking.habits import Habits
from engine.recent import Recent

MISSING_SHARE = 0.1
_LEAST = 1e-5
_FULL = 0.005  # a node expected to lack fewer answers than this is taken to have them all
_SMOOTHING = 8
_CLUES = 48  # other directions that say whether a node should have this one
_CACHED_FLOATS = 1 << 24


class Prior:
    def __init__(self, habits: Habits, relation_graph: RelationGraph) -> None:
        self._habits, self._index, self._relation_graph = habits, habits.index, relation_graph
        self.graph = habits.graph
        self._directions_held = np.diff(habits.graph.node_runs)
        self._label_set_sizes = np.bincount(habits.label_set_of, minlength=habits.kinds)
        self._recent = Recent[int, Floats](max(4, _CACHED_FLOATS // habits.graph.nodes))

    def missing(self, direction: int) -> Floats:
        """[nodes] the expected number of answers that each lacks."""
        return self._recent.get(direction, self._estimate)

    def _estimate(self, direction: int) -> Floats:
        heads, counts = self._index.heads(direction), self._index.counts(direction)
        with_count = np.bincount(counts, minlength=counts.max(initial=1) + 2)
        several = (np.count_nonzero(counts > 1) + 0.02) / (len(counts) + 1)
        ratios = self._for_newcomers(direction, (with_count[1] + 0.1) / (len(counts) + 1))
        # Where few nodes share a count, fall back to more answers drawing more.
        trust = _SMOOTHING * np.exp(-with_count[counts] / _SMOOTHING)
        one_more = (counts + 1) * with_count[counts + 1] + trust * counts * several**0.5 + 0.1
        ratios[heads] = one_more / (with_count[counts] + trust)
        return np.maximum(MISSING_SHARE * ratios, _LEAST).astype(np.float32)

    def crowding(self, direction: int) -> Floats:
        """[nodes] 0, or a negative log-odds for a node that has as many answers as any ever has."""
        heads = self._index.heads(direction)
        penalty = np.zeros(self._habits.graph.nodes, np.float32)
        penalty[heads] = np.minimum(0, np.log(self.missing(direction)[heads] / _FULL))
        return penalty

    def _for_newcomers(self, direction: int, single: float) -> Floats:
        """n[1] / n[0] among the nodes that share a direction or labels with each node, averaged."""
        habits, (sizes, clues, shared) = self._habits, self._relation_graph

        def ratio(having: Ints, everyone: Ints) -> Floats:
            return np.minimum(having * single / (everyone - having + 1), 1 / MISSING_SHARE)

        having = np.bincount(
            habits.label_set_of[self._index.heads(direction)], minlength=habits.kinds
        )
        total = ratio(having, self._label_set_sizes)[habits.label_set_of]
        clues, shared = clues[direction, :_CLUES], shared[direction, :_CLUES]
        for clue, odds in zip(clues.tolist(), ratio(shared, sizes[clues]), strict=True):
            if odds:
                total[self._index.heads(clue)] += odds
        return total / (self._directions_held + 1)

    def most_promising(
        self,
        directions: Iterable[int],
        count: int,
        heads: Mask | None = None,
        tails: Mask | None = None,
        askers: Mask | None = None,
    ) -> tuple[Queries, Floats]:
        """The `count` queries likeliest to lack an answer, likeliest first, with their priors.

        `heads` and `tails` limit the nodes at the two ends of the stored relation, and `askers`
        those that a query starts from.
        """
        kept: list[Floats] = [np.empty((0, 3))]
        held, bar = 0, 0.0

        def best() -> Floats:
            rows = np.concatenate(kept)
            return rows[np.argsort(-rows[:, 2], kind="stable")[:count]]

        for direction in directions:
            missing = self.missing(direction)
            wanted = self._habits.can_ask(direction)[self._habits.label_set_of] & (missing > bar)
            only = heads if direction == forward(relation_of(direction)) else tails
            for mask in (only, askers):
                wanted &= True if mask is None else mask
            nodes = np.flatnonzero(wanted)
            kept.append(np.stack([nodes, np.full(len(nodes), direction), missing[nodes]], axis=1))
            held += len(nodes)
            if held > 2 * count:
                kept = [best()]
                held, bar = count, kept[0][-1, 2]
        nodes, chosen, missing = best().T
        return Queries(nodes.astype(np.int32), chosen.astype(np.int32)), missing


def default_queries(edges: int) -> int:
    return int(np.clip(2 * edges, 20_000, 500_000))
