"""Turns a model's scores into each query's best answers, with the clues that calibration reads."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Mask, Triples
from engine.graph.adjacency import Adjacency, forward, inverse, relation_of
from engine.graph.relation_graph import RelationGraph
from engine.models.scores import Queries, Scorer, Scores
from engine.ranking.best import Allowed, best_answers
from engine.ranking.habits import Habits
from engine.ranking.prior import Prior

CLUES = 7


@dataclass(frozen=True)
class Limits:
    """`engine.options.Filters`, in node numbers."""

    top: int = 10
    heads: Mask | None = None
    tails: Mask | None = None
    joined: Adjacency | None = None


class Answers(NamedTuple):
    """Parallel arrays, by query and then best first."""

    query: Ints  # position in the queries asked
    triples: Triples  # directed
    rank: Ints  # from 1
    score: Floats
    clues: Floats  # [answers, CLUES]


class Ranker:
    def __init__(self, scorer: Scorer, habits: Habits, relation_graph: RelationGraph) -> None:
        self.scorer, self.habits, self.graph = scorer, habits, habits.graph
        self.prior = Prior(habits, relation_graph)
        self._everyone = np.ones(self.graph.nodes, bool)
        self._nobody_joined = Adjacency.from_facts(np.empty((0, 3), np.int32), self.graph.nodes, 1)

    def rank(self, queries: Queries, limits: Limits) -> Iterator[tuple[int, Answers]]:
        """Batches in no particular order, each with the number of queries that it settles."""

        def digest(batch: Ints, scores: Scores) -> tuple[int, Answers]:
            nodes, values, log_totals = self._best(queries.take(batch), scores, limits)
            row, column = np.nonzero(nodes >= 0)
            triples = np.stack([*queries.take(batch[row]), nodes[row, column]], axis=1)
            clues = self._clues(triples, values[row, column], log_totals[row], scores)
            return len(batch), Answers(batch[row], triples, column + 1, values[row, column], clues)

        return self.scorer.score(queries, digest)

    def judge(self, triples: Triples) -> Iterator[Answers]:
        """Like `rank`, for answers that the caller names. They have no rank."""
        queries = Queries(triples[:, 0], triples[:, 1])

        def digest(batch: Ints, scores: Scores) -> Answers:
            log_totals = self._best(queries.take(batch), scores, Limits(top=1))[2]
            values = np.array(
                [scores.of(query)[answer] for query, answer in enumerate(triples[batch, 2])]
            )
            clues = self._clues(triples[batch], values, log_totals, scores)
            return Answers(batch, triples[batch], 0 * batch, values, clues)

        return self.scorer.score(queries, digest)

    def _best(
        self, queries: Queries, scores: Scores, limits: Limits
    ) -> tuple[Ints, Floats, Floats]:
        habits, direction, baseline = self.habits, int(queries.directions[0]), scores.baseline
        label_sets, of_query = np.unique(habits.label_set_of[queries.heads], return_inverse=True)
        kinds = np.stack([habits.can_answer(direction, own) for own in label_sets.tolist()])[
            of_query
        ]
        own_end, answers = (limits.heads, limits.tails)[
            :: 1 if direction == forward(relation_of(direction)) else -1
        ]
        if own_end is not None:
            kinds[~own_end[queries.heads]] = False
        allowed = Allowed(
            kinds,
            habits.label_set_of,
            self._everyone if answers is None else answers,
            habits.loops(direction),
            limits.joined or self._nobody_joined,
        )
        return best_answers(  # type: ignore[no-any-return]
            self.graph, queries.heads.astype(np.int32), direction, allowed, min(limits.top, self.graph.nodes),
            baseline.scores, baseline.best_first, baseline.total_odds, scores.offsets, scores.nodes, scores.values,
        )  # fmt: skip

    def _clues(
        self, triples: Triples, values: Floats, log_totals: Floats, scores: Scores
    ) -> Floats:
        if not len(triples):
            return np.empty((0, CLUES), np.float32)
        heads, direction, answers = triples[:, 0], int(triples[0, 1]), triples[:, 2]
        log_share = np.clip(values - log_totals, -30, -1e-3)
        clues = [
            log_share,  # of this answer, if the query lacks exactly one
            -np.log(-np.expm1(log_share)),  # tells 0.9 from 0.999
            np.log(self.prior.missing(direction)[heads]),
            np.log(self.prior.missing(inverse(direction))[answers]),
            np.clip(
                log_totals - np.log(scores.baseline.total_odds), -10, 10
            ),  # the head stirs something up
            np.clip(
                values - scores.baseline.scores[answers], -10, 15
            ),  # more than this answer's popularity
            values,
        ]
        return np.stack(clues, axis=1, dtype=np.float32)
