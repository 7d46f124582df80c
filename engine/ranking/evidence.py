"""What in the graph speaks for a fact: the paths whose kind most often goes with it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from engine.arrays import Ints, Triples
from engine.graph.adjacency import inverse
from engine.ranking.habits import Habits
from engine.ranking.rules import connecting_paths, sample_rule

_PATHS_SHOWN = 3
_LEAST_HITS, _LEAST_SHARE = 2, 0.03
_DOUBT = 2  # pairs added to every rule's count, so that 2 of 2 does not beat 90 of 100
_RULES_KEPT = 1 << 18


class Support(NamedTuple):
    """A path, or with no steps, the answer's popularity."""

    steps: list[tuple[int, int, int]]  # directed triples
    hits: int
    cases: int

    @property
    def confidence(self) -> float:
        return self.hits / (self.cases + _DOUBT)


class Evidence:
    def __init__(self, habits: Habits) -> None:
        self._graph = habits.graph
        self._starts = lru_cache(None)(lambda direction: habits.heads(direction)[0])
        self._sampled = lru_cache(_RULES_KEPT)(self._sample)

    def of(self, triples: Triples) -> list[list[Support]]:
        """For each directed triple, the strongest first. A path counts only if it says more than
        the answer's popularity does."""
        paths = connecting_paths(self._graph, triples.astype(np.int32))
        answered = self._graph.answer_counts(triples[:, 2], inverse(triples[:, 1])).tolist()
        return [
            self._strongest(triple, own[own[:, 0] >= 0], times)
            for triple, own, times in zip(triples.tolist(), paths, answered, strict=True)
        ]

    def _strongest(self, triple: list[int], paths: Ints, times: int) -> list[Support]:
        head, asked, answer = triple
        popularity, found = Support([], times, len(self._starts(asked))), []
        bar = max(popularity.confidence, _LEAST_SHARE)
        for one, two, three, *between in paths.tolist():
            hits, cases = self._sampled(asked, one, two, three)
            if hits >= _LEAST_HITS and hits > bar * (cases + _DOUBT):
                nodes = [head, *(node for node in between if node >= 0), answer]
                steps = list(zip(nodes, (one, two, three), nodes[1:], strict=False))
                found.append(Support(steps, hits, cases))
        # A longer path must be clearly surer to come first, since it is harder to check.
        found.sort(key=lambda support: -support.confidence * 0.85 ** len(support.steps))
        return found[:_PATHS_SHOWN] or [popularity]

    def _sample(self, *rule: int) -> tuple[int, int]:
        return sample_rule(self._graph, self._starts(rule[1]), np.array(rule))
