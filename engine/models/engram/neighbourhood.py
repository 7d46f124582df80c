"""A bounded sample of what lies one and two hops from a query's node.

Samples are evenly spaced and not random, so a query's score does not depend on its batch. They are
taken run by run, so a hub's commonest relation cannot crowd out its others.
"""

from typing import NamedTuple

import numpy as np

from engine.arrays import Ints, evenly
from engine.graph.adjacency import Adjacency, inverse
from engine.models.scores import Queries

_DIRECT_RUNS, _DIRECT_A_RUN = 8, 4
_DISTANT_RUNS, _DISTANT_A_RUN, _DISTANT_A_TELLING_RUN = 32, 6, 48
_ANSWERS_A_VOTER = 4


class Direct(NamedTuple):
    """N(e'), an entry an edge."""

    query: Ints
    direction: Ints
    node: Ints


class Distant(NamedTuple):
    """N2(e'), in groups: the nodes that one direct neighbour reaches in one direction."""

    edge: Ints  # [groups] into `Direct`
    direction: Ints  # [groups]
    size: Ints  # [groups] before sampling
    group: Ints  # [members], ascending
    node: Ints  # [members]


def direct_neighbours(graph: Adjacency, heads: Ints) -> Direct:
    query, runs = evenly(graph.node_runs[heads], graph.node_runs[heads + 1], _DIRECT_RUNS)
    run, edges = evenly(graph.run_edges[runs], graph.run_edges[runs + 1], _DIRECT_A_RUN)
    return Direct(query[run], graph.run_direction[runs[run]], graph.neighbours[edges])


def distant_neighbours(graph: Adjacency, queries: Queries, direct: Direct) -> Distant:
    first, last = graph.node_runs[direct.node], graph.node_runs[direct.node + 1]
    edge, runs = evenly(first, last, _DISTANT_RUNS)
    # Two runs tell the most, and are never skipped: the head's siblings, and the query's own.
    asked, back = queries.directions[direct.query], inverse(direct.direction)
    direction = graph.run_direction[runs]
    plain = (direction != asked[edge]) & (direction != back[edge])
    parts = [(edge[plain], runs[plain], np.full(plain.sum(), _DISTANT_A_RUN))]
    for wanted, new in ((back, True), (asked, asked != back)):
        found = graph.runs_of(direct.node, wanted)
        having = np.flatnonzero((found >= 0) & new)
        parts.append((having, found[having], np.full(len(having), _DISTANT_A_TELLING_RUN)))
    edge, runs, most = map(np.concatenate, zip(*parts, strict=True))

    starts, stops = graph.run_edges[runs], graph.run_edges[runs + 1]
    group, edges = evenly(starts, stops, most)
    others = graph.neighbours[edges] != queries.heads[direct.query[edge[group]]]
    kept, group = np.unique(group[others], return_inverse=True)
    return Distant(
        edge[kept],
        graph.run_direction[runs[kept]],
        (stops - starts)[kept],
        group,
        graph.neighbours[edges[others]],
    )


def votes(graph: Adjacency, voters: Ints, directions: Ints) -> tuple[Ints, Ints]:
    """A few of each voter's own answers, in the form of `Adjacency.answers`."""
    voter, edges = evenly(*graph.edge_ranges(voters, directions), _ANSWERS_A_VOTER)
    return voter, graph.neighbours[edges]
