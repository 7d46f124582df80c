"""A weighted sample of the queries that `complete` would ask of a graph with edges hidden."""

from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints
from engine.graph.adjacency import Adjacency
from engine.graph.splits import affordable_directions, pair_draws
from engine.models.scores import Queries
from engine.ranking.prior import Prior, default_queries

FRUITFUL_QUERIES, _BARREN_QUERIES = 2000, 3000


class Sample(NamedTuple):
    queries: Queries
    weights: Floats  # how many queries each stands for


def sampled_queries(
    prior: Prior, hidden: Adjacency, share: float, identities: Ints, turn: int, rounds: int = 1
) -> Sample:
    """Queries with a hidden answer are rare, so they are drawn more often and weigh less.

    `share` scales the size of the sample, which is for one `turn` out of `rounds`.
    """
    directions = affordable_directions(hidden, rounds)
    part = hidden.run_sizes()[np.isin(hidden.run_direction, directions)].sum() / (2 * hidden.edges)
    count = int(np.ceil(part * default_queries(prior.graph.edges)))
    queries, missing = prior.most_promising(directions.tolist(), count)
    fruitful, appeal = hidden.answer_counts(*queries) > 0, np.sqrt(missing)
    chance = np.where(
        fruitful, FRUITFUL_QUERIES / (fruitful.sum() + 1), _BARREN_QUERIES * appeal / appeal.sum()
    )
    chance = np.minimum(chance * share, 1)
    named = np.column_stack([identities[queries.heads], queries.directions])
    drawn = np.flatnonzero(pair_draws(named, turn) < chance)
    return Sample(queries.take(drawn), 1 / chance[drawn])
