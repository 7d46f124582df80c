"""Looking edges up from inside compiled code."""

import numpy as np
from numba import njit

from engine.arrays import Ints
from engine.graph.adjacency import Adjacency


@njit(nogil=True, cache=True)
def find(ascending: Ints, low: int, stop: int, wanted: int) -> int:
    """Where `wanted` is in `ascending[low:stop]`, or -1."""
    high = stop
    while low < high:
        middle = (low + high) >> 1
        if ascending[np.uint64(middle)] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < stop and ascending[low] == wanted else -1


@njit(nogil=True, cache=True, inline="always")
def find_run(graph: Adjacency, node: int, direction: int) -> int:
    """The node's run in that direction, or -1."""
    first, stop = graph.node_runs[node], graph.node_runs[node + 1]
    return find(graph.run_direction, first, stop, np.int64(direction))


@njit(nogil=True, cache=True, inline="always")
def run_size(graph: Adjacency, run: int) -> int:
    return graph.run_edges[run + 1] - graph.run_edges[run] if run >= 0 else 0


@njit(nogil=True, cache=True, inline="always")
def run_holds(graph: Adjacency, run: int, node: int) -> bool:
    first = graph.run_edges[run]
    return find(graph.neighbours, first, first + run_size(graph, run), np.int64(node)) >= 0


@njit(nogil=True, cache=True, inline="always")
def spaced(first: int, stop: int, most: int) -> range:
    """At most `most` evenly spaced positions."""
    return range(first, stop, 1 if stop - first <= most else (stop - first - 1) // most + 1)


@njit(nogil=True, cache=True)
def back_runs(graph: Adjacency) -> Ints:
    """For each edge, the run that leads back along it."""
    back = np.empty(len(graph.neighbours), np.int32)
    for run, direction in enumerate(graph.run_direction):
        for edge in range(graph.run_edges[run], graph.run_edges[run + 1]):
            back[edge] = find_run(graph, graph.neighbours[edge], direction ^ 1)
    return back
