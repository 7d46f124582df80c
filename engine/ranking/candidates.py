"""One list of candidate facts out of many queries' answers."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Triples, firsts
from engine.graph.adjacency import as_facts
from engine.ranking.calibration import Calibration
from engine.ranking.ranker import Answers

DECIMALS = 4  # kept in scores and probabilities


class Ranked(NamedTuple):
    """Parallel arrays."""

    facts: Triples
    rank: Ints
    score: Floats
    probability: Floats

    def take(self, rows: Ints) -> "Ranked":
        return Ranked(self.facts[rows], self.rank[rows], self.score[rows], self.probability[rows])


_NOTHING = Ranked(
    np.empty((0, 3), np.int32),
    np.empty(0, np.int16),
    np.empty(0, np.float32),
    np.empty(0, np.float32),
)


def collect(batches: Iterable[Answers], calibration: Calibration) -> Ranked:
    return _joined(
        Ranked(
            as_facts(answers.triples),
            answers.rank.astype(np.int16),
            answers.score,
            calibration.probabilities(answers).astype(np.float32),
        )
        for answers in batches
    )


def merge(parts: Iterable[Ranked]) -> Ranked:
    """Each fact once, likeliest first.

    A fact found from both ends gets the mean of its two probabilities, and the rank and score from
    the end that ranked it better.
    """
    found = _joined(parts)
    head, relation, tail = found.facts.T
    nodes, relations = found.facts[:, ::2].max(initial=0) + 1, relation.max(initial=0) + 1
    codes = (head.astype(np.int64) * relations + relation) * nodes + tail
    order = np.argsort(codes)
    starts = firsts(codes[order])
    one, other = order[starts], order[np.append(starts[1:], len(order))[: len(starts)] - 1]
    ahead = (found.rank[one] - found.rank[other], found.score[other] - found.score[one])
    better = np.where((ahead[0] < 0) | ((ahead[0] == 0) & (ahead[1] < 0)), one, other)
    mean = (found.probability[one].astype(float) + found.probability[other]) / 2
    merged = Ranked(
        found.facts[one], found.rank[better], rounded(found.score[better]), rounded(mean)
    )
    return merged.take(np.argsort(-mean, kind="stable"))


def rounded(values: Floats) -> Floats:
    return values.astype(float).round(DECIMALS)


def _joined(parts: Iterable[Ranked]) -> Ranked:
    return Ranked(*map(np.concatenate, zip(_NOTHING, *parts, strict=True)))
