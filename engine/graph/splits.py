"""Hiding edges from a graph, to train on them or to be judged on them."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Mask, Triples, scramble
from engine.graph.adjacency import both_ways, relation_of


class Split(NamedTuple):
    visible: Triples
    hidden: Triples


def hide_facts(facts: Triples, share: float, rng: np.random.Generator) -> Split:
    """Hide each fact with probability `share`, whatever else joins its two nodes."""
    hidden = rng.random(len(facts)) < share
    return Split(facts[~hidden], facts[hidden])


def hide_pairs(facts: Triples, share: float, seed: int) -> Split:
    """Hide all that joins two nodes, or none of it, so no inverse or twin gives a fact away."""
    ends = np.sort(facts[:, ::2].astype(np.int64), axis=1)
    draws = scramble(scramble(ends[:, 0] + (seed % 2**31 << 32)).view(np.int64) + ends[:, 1])
    hidden = draws < share * 2.0**64
    return Split(facts[~hidden], facts[hidden])


def held_out(facts: Triples, seed: int) -> Split:
    """The tenth of a user's graph that evaluation asks for, and so training never sees."""
    return hide_pairs(facts, 0.1, seed)


def hide_as_if_missing(facts: Triples, share: float, rng: np.random.Generator) -> Split:
    """Hide facts the way this graph would lack them.

    A relation that is nearly always stored with its mirror image loses both together. Any other
    may lose one and keep the other.
    """
    mirrored = _mirrored_relations(facts)[facts[:, 1]]
    together = hide_pairs(facts[mirrored], share, int(rng.integers(2**31)))
    apart = hide_facts(facts[~mirrored], share, rng)
    return Split(*map(np.concatenate, zip(together, apart, strict=True)))


def _mirrored_relations(facts: Triples) -> Mask:
    from scipy.sparse import csr_array

    head, direction, tail = both_ways(facts).astype(np.int64).T
    pair = np.unique(head * (tail.max() + 1) + tail, return_inverse=True)[1]
    joins = csr_array((np.ones(len(pair), np.int32), (pair, direction)))
    twins, sizes = (joins.T @ joins).tocoo(), np.bincount(direction)
    always = (twins.row != twins.col) & (
        twins.data >= 0.95 * np.maximum(sizes[twins.row], sizes[twins.col])
    )
    return np.isin(np.arange(facts[:, 1].max() + 1), relation_of(twins.row[always]))
