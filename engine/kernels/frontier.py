"""Decides, layer by layer, which edges carry a query's deviation and which nodes take it up.

The choice is made on one number a message, its *heat*, so vectors move only along kept edges.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numba import njit

from engine.arrays import Floats, Ints
from engine.graph.adjacency import Adjacency
from engine.kernels.messages import Edges

FAN_CLASSES = 12  # an edge's fan-out and fan-in are each known to a power of two
_HEAT_SHIFT = 20  # a positive float's top bits order it to an eighth of an octave
_HEAT_BINS = 1 << (31 - _HEAT_SHIFT)
_FAINTEST = np.float32(1e-30)


@dataclass(frozen=True)
class Budget:
    """The most that one query spends on one layer."""

    nodes: int = 384
    edges: int = 8192

    def within(self, adjacency: Adjacency) -> "Budget":
        return Budget(min(self.nodes, adjacency.nodes), min(self.edges, len(adjacency.neighbours)))


EXACT = Budget(nodes=2**62, edges=2**62)


class Step(NamedTuple):
    rows: Ints  # the state rows that this layer updates; each query's head comes first
    offsets: Ints  # [queries + 1] each query's part of `rows`
    edges: Edges  # sources are state rows; targets are positions in `rows`


class _Rows(NamedTuple):
    node: Ints  # [capacity] the node of each state row
    query: Ints  # [capacity]
    held: Ints  # [queries, capacity a query] each query's state rows
    held_count: Ints  # [queries]


class _Scratch(NamedTuple):
    """Per-node work space, all zero between queries."""

    heat: Floats
    row: Ints  # 1 + the node's state row
    position: Ints  # 1 + its position among the rows being updated


class Frontier:
    """The (query, node) pairs that deviate from the background, as rows of one growing table."""

    def __init__(
        self,
        adjacency: Adjacency,
        fans: Ints,
        heads: Ints,
        slots: Ints,
        budget: Budget,
        layers: int,
    ) -> None:
        """`slots` says which of the batch's query relations each query has."""
        queries = len(heads)
        self._adjacency, self._fans, self._slots = adjacency, fans, slots.astype(np.int32)
        self._budget = budget.within(adjacency)
        most = min(adjacency.nodes, 1 + layers * self._budget.nodes)
        self._rows = _Rows(
            np.empty(queries * most, np.int32),
            np.empty(queries * most, np.int32),
            np.empty((queries, most), np.int32),
            np.ones(queries, np.int32),
        )
        self.senders: Ints = np.arange(queries, dtype=np.int32)
        self._offsets: Ints = np.arange(queries + 1)
        self._rows.node[:queries] = heads
        self._rows.query[:queries] = self._rows.held[:, 0] = self.senders
        self._scratch = _Scratch(
            np.zeros(adjacency.nodes, np.float32),
            np.zeros(adjacency.nodes, np.int32),
            np.zeros(adjacency.nodes, np.int32),
        )

    @property
    def nodes(self) -> Ints:
        return self._rows.node[: self._rows.held_count.sum()]

    @property
    def queries(self) -> Ints:
        return self._rows.query[: self._rows.held_count.sum()]

    def advance(self, strength: Floats, gain: Floats, appeal: Floats, kinds: Ints) -> Step:
        """Choose the next layer's edges and nodes, and add rows for the nodes that are new.

        strength: [senders] the size of each sender's deviation
        gain:     [directions, slots] the size of each direction's message vector
        appeal:   [slots, kinds] how much it matters to get a node of that kind right
        kinds:    [nodes]
        """
        rows, offsets, edges = _advance(
            self._adjacency, self._fans, self._rows, self._scratch, self._slots,
            self.senders, self._offsets, strength, gain, appeal, kinds,
            self._budget.nodes, self._budget.edges,
        )  # fmt: skip
        self.senders, self._offsets = rows, offsets
        return Step(rows, offsets, Edges(*edges))


@njit(nogil=True, cache=True)
def fan_classes(graph: Adjacency) -> Ints:
    """For each edge, a class for how many like it leave its source and enter its target."""
    size_class = np.empty(len(graph.run_direction), np.int16)
    for run in range(len(size_class)):
        size = graph.run_edges[run + 1] - graph.run_edges[run]
        size_class[run] = min(int(np.log2(size) + 0.5), FAN_CLASSES - 1)
    fans = np.empty(len(graph.neighbours), np.int16)
    for run in range(len(size_class)):
        for edge in range(graph.run_edges[run], graph.run_edges[run + 1]):
            back = find_run(graph, graph.neighbours[edge], graph.run_direction[run] ^ 1)
            fans[edge] = size_class[run] * FAN_CLASSES + size_class[back]
    return fans


@njit(nogil=True, cache=True)
def find_run(graph: Adjacency, node: int, direction: int) -> int:
    """The node's run in that direction, or -1."""
    return find(graph.run_direction, graph.node_runs[node], graph.node_runs[node + 1], direction)


@njit(nogil=True, cache=True)
def find(ascending: Ints, low: int, stop: int, wanted: int) -> int:
    """Where `wanted` is in `ascending[low:stop]`, or -1."""
    high = stop
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low if low < stop and ascending[low] == wanted else -1


@njit(nogil=True, cache=True)
def _hottest(heat: Floats, cost: Ints, budget: int) -> Ints:
    """The positions, ascending, of the hottest items whose costs fit the budget. Linear time."""
    bins = heat.view(np.uint32)
    spent = np.zeros(_HEAT_BINS, np.int64)
    for item in range(len(heat)):
        spent[(bins[item] >> _HEAT_SHIFT) % _HEAT_BINS] += cost[item]
    cut = _HEAT_BINS - 1
    while cut >= 0 and spent[cut] <= budget:
        budget -= spent[cut]
        cut -= 1
    kept = np.empty(len(heat) + 1, np.int32)
    count = 0
    for item in range(len(heat)):
        level = np.int64((bins[item] >> _HEAT_SHIFT) % _HEAT_BINS)
        fits = (level == cut) & (cost[item] <= budget)
        budget -= fits * cost[item]
        kept[count] = item
        count += (level > cut) | fits
    return kept[:count]


@njit(nogil=True, cache=True, error_model="numpy")
def _choose_runs(
    graph: Adjacency, row_node: Ints, senders: Ints, strength: Floats, gain: Floats, budget: int
) -> tuple[Ints, Ints, Floats]:
    """(run, sending row, heat an edge) for the runs that fit the edge budget."""
    most = 0
    for row in senders:
        most += graph.node_runs[row_node[row] + 1] - graph.node_runs[row_node[row]]
    runs, rows = np.empty(most, np.int64), np.empty(most, np.int32)
    heat, cost = np.empty(most, np.float32), np.empty(most, np.int32)
    count = 0
    for sender, row in enumerate(senders):
        for run in range(graph.node_runs[row_node[row]], graph.node_runs[row_node[row] + 1]):
            size = graph.run_edges[run + 1] - graph.run_edges[run]
            # What a node says to thousands tells little about any one of them.
            spread = np.sqrt(np.float32(size))
            heat[count] = strength[sender] * gain[graph.run_direction[run]] / spread + _FAINTEST
            runs[count], rows[count], cost[count] = run, row, size
            count += size <= budget
    kept = _hottest(heat[:count], cost[:count], budget)
    return runs[kept], rows[kept], heat[kept]


@njit(nogil=True, cache=True)
def _choose_nodes(
    graph: Adjacency, runs: Ints, run_heat: Floats, sending: Ints, strength: Floats,
    appeal: Floats, kinds: Ints, heat: Floats, node_budget: int, edge_budget: int,
) -> Ints:  # fmt: skip
    """The nodes to update: the head, then the hottest of the senders and of those they reach."""
    touched = np.empty(len(sending) + edge_budget + 1, np.int32)
    count = len(sending)
    for sender, node in enumerate(sending):
        touched[sender], heat[node] = node, np.float32(0.1) * strength[sender] + _FAINTEST
    for index, run in enumerate(runs):
        for edge in range(graph.run_edges[run], graph.run_edges[run + 1]):
            node = graph.neighbours[edge]
            touched[count] = node
            count += heat[node] == 0
            heat[node] += run_heat[index]
    priority = np.empty(count, np.float32)
    for index in range(count):
        node = touched[index]
        priority[index], heat[node] = heat[node] * appeal[kinds[node]], 0
    priority[0] = np.inf
    return touched[_hottest(priority, np.ones(count, np.int32), node_budget)]


@njit(nogil=True, cache=True)
def _advance(
    graph: Adjacency, fans: Ints, table: _Rows, scratch: _Scratch, slots: Ints,
    senders: Ints, sender_offsets: Ints, strength: Floats, gain: Floats, appeal: Floats,
    kinds: Ints,
    node_budget: int, edge_budget: int,
) -> tuple[Ints, Ints, tuple[Ints, Ints, Ints, Ints]]:  # fmt: skip
    queries = len(slots)
    rows, offsets = np.empty(queries * node_budget, np.int32), np.zeros(queries + 1, np.int64)
    target = np.empty(queries * edge_budget + 1, np.int32)
    source, relation, scale = np.empty_like(target), np.empty_like(target), np.empty_like(target)
    next_row, edges = table.held_count.sum(), 0
    for query, slot in enumerate(slots):
        own = slice(sender_offsets[query], sender_offsets[query + 1])
        runs, run_rows, run_heat = _choose_runs(
            graph, table.node, senders[own], strength[own], gain[:, slot].copy(), edge_budget
        )
        chosen = _choose_nodes(
            graph, runs, run_heat, table.node[senders[own]], strength[own],
            appeal[slot], kinds, scratch.heat, node_budget, edge_budget,
        )  # fmt: skip

        held = table.held[query, : table.held_count[query]]
        for row in held:
            scratch.row[table.node[row]] = row + 1
        offsets[query + 1] = offsets[query] + len(chosen)
        for index, node in enumerate(chosen):
            row = scratch.row[node] - 1
            if row < 0:
                row, next_row = next_row, next_row + 1
                table.node[row], table.query[row] = node, query
                table.held[query, table.held_count[query]] = row
                table.held_count[query] += 1
            rows[offsets[query] + index] = row
            scratch.position[node] = offsets[query] + index + 1

        for index, run in enumerate(runs):
            for edge in range(graph.run_edges[run], graph.run_edges[run + 1]):
                # Written always and kept sometimes: a branch here would be unpredictable.
                position = scratch.position[graph.neighbours[edge]]
                target[edges], source[edges], scale[edges] = (
                    position - 1,
                    run_rows[index],
                    fans[edge],
                )
                relation[edges] = graph.run_direction[run] * gain.shape[1] + slot
                edges += position > 0

        for row in held:
            scratch.row[table.node[row]] = 0
        for node in chosen:
            scratch.position[node] = 0
    kept = (target[:edges], source[:edges], relation[:edges], scale[:edges])
    return rows[: offsets[-1]], offsets, kept
