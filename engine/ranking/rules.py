"""Finds the short paths between two nodes, and how often each kind of path goes with a fact.

A path's *body* is its directions, padded with -1 to three. A *rule* is a body implying an edge.
"""

import numpy as np
from numba import njit

from engine.arrays import Ints
from engine.graph.adjacency import Adjacency
from engine.kernels.frontier import find, find_run

BODIES_A_PAIR = 20
_NEAR, _FAR_A_RUN, _EDGES_SEEN = 3000, 24, 20_000
_WALKS, _PAIRS, _HOPELESS_AFTER = 400, 100, 30


@njit(nogil=True, cache=True)
def connecting_paths(graph: Adjacency, triples: Ints) -> Ints:
    """[triples, BODIES_A_PAIR, 5] a path of each body from head to answer, the shortest first: its
    body, and the nodes between. No node repeats, and the triple's own edge is left out."""
    paths = np.full((len(triples), BODIES_A_PAIR, 5), -1, np.int32)
    into = np.full(
        len(graph.node_runs) - 1, -1, np.int32
    )  # the direction from a node to the answer
    for row, (head, asked, answer) in enumerate(triples):
        found, seen, runs = 0, 0, range(graph.node_runs[head], graph.node_runs[head + 1])
        for run in range(graph.node_runs[answer], graph.node_runs[answer + 1]):
            for node in graph.neighbours[graph.run_edges[run] : graph.run_edges[run + 1]]:
                if into[node] != asked:
                    into[node] = graph.run_direction[run] ^ 1
        into[head] = into[answer] = -1
        for run in runs:
            one = graph.run_direction[run]
            if one != asked and _has(graph, run, answer):
                found = _keep(paths[row], found, one, -1, -1, -1, -1)
        for run in runs:
            for near in _first(graph, run, _NEAR):
                if into[near] >= 0:
                    found = _keep(
                        paths[row], found, graph.run_direction[run], into[near], -1, near, -1
                    )
        for run in runs:
            for near in _first(graph, run, _FAR_A_RUN):
                if near in (head, answer) or seen > _EDGES_SEEN or found == BODIES_A_PAIR:
                    continue
                for onward in range(graph.node_runs[near], graph.node_runs[near + 1]):
                    one, two = graph.run_direction[run], graph.run_direction[onward]
                    for far in _first(graph, onward, _FAR_A_RUN):
                        seen += 1
                        if into[far] >= 0 and far != near:
                            found = _keep(paths[row], found, one, two, into[far], near, far)
                            break
        around = (
            graph.run_edges[graph.node_runs[answer]],
            graph.run_edges[graph.node_runs[answer + 1]],
        )
        into[graph.neighbours[around[0] : around[1]]] = -1
    return paths


@njit(nogil=True, cache=True)
def sample_rule(graph: Adjacency, starts: Ints, rule: Ints) -> tuple[int, int]:
    """How many of the pairs that seeded walks along the body join have the edge, and out of what.

    `rule` is the edge's direction and then the body. `starts` are the nodes with its first step.
    """
    pairs, hits, count, state = np.empty(_PAIRS, np.int64), 0, 0, np.uint64(1)
    for _ in range(_WALKS):
        state = _next(state)
        head = previous = node = starts[_below(state, len(starts))]
        for direction in rule[1:]:
            if direction < 0 or node < 0:
                break
            run, state, before = find_run(graph, node, direction), _next(state), previous
            previous, node = node, -1
            if run >= 0:
                first = graph.run_edges[run]
                step = graph.neighbours[first + _below(state, graph.run_edges[run + 1] - first)]
                if step != head and step != before and step != previous:
                    node = step
        pair = np.int64(head) << 32 | node
        if node >= 0 and pair not in pairs[:count]:
            pairs[count], count = pair, count + 1
            run = find_run(graph, head, rule[0])
            hits += run >= 0 and _has(graph, run, node)
            if count == _PAIRS or (count == _HOPELESS_AFTER and not hits):
                break
    return hits, count


@njit(nogil=True, cache=True)
def _keep(paths: Ints, found: int, one: int, two: int, three: int, near: int, far: int) -> int:
    for path in paths[:found]:
        if path[0] == one and path[1] == two and path[2] == three:
            return found
    if found == len(paths):
        return found
    path = paths[found]
    path[0], path[1], path[2], path[3], path[4] = one, two, three, near, far
    return found + 1


@njit(nogil=True, cache=True)
def _first(graph: Adjacency, run: int, most: int) -> Ints:
    start = graph.run_edges[run]
    return graph.neighbours[start : min(start + most, graph.run_edges[run + 1])]


@njit(nogil=True, cache=True)
def _has(graph: Adjacency, run: int, node: int) -> bool:
    return find(graph.neighbours, graph.run_edges[run], graph.run_edges[run + 1], node) >= 0


@njit(nogil=True, cache=True)
def _next(state: np.uint64) -> np.uint64:
    """Knuth's linear congruential generator. Seeding Numba's own would take longer than a rule."""
    return state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)


@njit(nogil=True, cache=True)
def _below(state: np.uint64, stop: int) -> int:
    return int((state >> np.uint64(33)) % np.uint64(stop))
