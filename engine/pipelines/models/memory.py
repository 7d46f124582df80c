"""What scoring a graph takes of memory, and how much of the rest the caches may use."""

import psutil

from engine.errors import InputError
from engine.graph.adjacency import Adjacency
from engine.options import ModelChoice

GIGABYTE = 10**9
# Bytes at the peak, which is while a copy of the graph with edges hidden is being scored.
_PROCESS, _AN_EDGE, _A_NODE, _AN_ANSWER = 800_000_000, 220, 1400, 90
_A_NODE_CACHED, _A_DIRECTION_CACHED = 100, 800  # for each direction that is asked
_SCATTER = 2  # bytes that the process holds for each cached one, since its heap fragments
_LARGEST_CACHE = 1_400_000_000  # unless `--memory` allows more


def least_bytes(graph: Adjacency, answers: int = 0) -> int:
    return _PROCESS + _AN_EDGE * graph.edges + _A_NODE * graph.nodes + _AN_ANSWER * answers


def likely_bytes(choice: ModelChoice, graph: Adjacency, answers: int) -> int:
    cached = graph.directions * (
        _A_NODE_CACHED * graph.nodes + _A_DIRECTION_CACHED * graph.directions
    )
    return least_bytes(graph, answers) + _SCATTER * min(cached, cache_bytes(choice, graph))


def cache_bytes(choice: ModelChoice, graph: Adjacency) -> int:
    share = (_allowed(choice) - least_bytes(graph)) // (_SCATTER + 1)
    return max(0, share if choice.memory else min(share, _LARGEST_CACHE))


def check_fits(choice: ModelChoice, graph: Adjacency, answers: int = 0) -> None:
    """Refuses up front, with the option that would help."""
    allowed, needed = _allowed(choice), least_bytes(graph, answers)
    if needed <= allowed:
        return
    remedy = (
        "lower `--max-queries` or `--top`"
        if least_bytes(graph) < allowed
        else "ingest a part of the graph, as with `--include-type`"
    )
    limit = "`--memory` allows" if choice.memory else "this machine has free"
    raise InputError(
        f"That needs about {needed / GIGABYTE:.1f} GB, and {limit} {allowed / GIGABYTE:.1f}; "
        f"{remedy}, or raise `--memory`."
    )


def _allowed(choice: ModelChoice) -> int:
    if choice.memory:
        return int(choice.memory * GIGABYTE)
    return psutil.virtual_memory().available + psutil.Process().memory_info().rss
