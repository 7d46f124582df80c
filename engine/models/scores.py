"""Scores for every node, held as what all queries of a relation share plus what differs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from engine.arrays import Floats, Ints

Result = TypeVar("Result")


class Queries(NamedTuple):
    """Each asks for the other end of (head, direction, ?)."""

    heads: Ints
    directions: Ints

    def take(self, positions: Ints | slice) -> "Queries":
        return Queries(self.heads[positions], self.directions[positions])


@dataclass(frozen=True, eq=False)
class Baseline:
    """Every node's score for one direction, whatever the head."""

    scores: Floats  # [nodes]

    @cached_property
    def ascending(self) -> Floats:
        return np.sort(self.scores)

    @cached_property
    def total_odds(self) -> float:
        return float(np.exp(self.scores, dtype=np.float64).sum())


class Scores(NamedTuple):
    """The scores for some queries of one direction."""

    baseline: Baseline
    offsets: Ints  # [queries + 1] each query's part of the next two
    nodes: Ints  # those that differ from the baseline
    values: Floats

    def of(self, query: int) -> Floats:
        """[nodes] for one query."""
        own = slice(self.offsets[query], self.offsets[query + 1])
        scores = self.baseline.scores.copy()
        scores[self.nodes[own]] = self.values[own]
        return scores


class Scorer(Protocol):
    """A model, ready for one graph."""

    def score(self, queries: Queries, digest: Callable[[Ints, Scores], Result]) -> Iterator[Result]:
        """Score each query once, in batches, and yield what `digest` makes of each batch.

        `digest` gets the batch's positions in `queries`. It may run on several threads at once.
        """
        ...
