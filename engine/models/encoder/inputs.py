"""Everything that the encoder derives from a graph before any weight is involved."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, owners, scramble, slices, spans
from engine.graph.adjacency import Adjacency, inverse
from engine.graph.directions import ByDirection
from engine.graph.relation_graph import RelationGraph
from engine.kernels.frontier import fan_classes
from engine.kernels.lookup import back_runs
from engine.kernels.messages import Edges
from engine.models.encoder.counts import SAMPLED_FEATURES, SAMPLED_HEADS, sampled_features

RELATION_FEATURES = 4 * (SAMPLED_FEATURES + 3) + 12
NODE_FEATURES = 10
COUNT_CLASSES = 16
LINK_KINDS = 5  # the paper's four, and "inverse of"
LINK_STRENGTHS = 8
PROFILES_A_BLOCK = 16_384  # so that the steps towards a background stay in the cache
_LINKS_A_KIND = 8


def int32_edges(target: Ints, source: Ints, relation: Ints, scale: Ints) -> Edges:
    return Edges(*(rows.astype(np.int32) for rows in (target, source, relation, scale)))


class Profiles(NamedTuple):
    """Nodes with equally many edges in every direction share a profile, and so a background."""

    of_node: Ints  # [nodes]
    sizes: Ints  # [profiles] nodes with each
    examples: Ints  # [profiles] a node with each
    # Some profiles at a time: an edge for each of their directions, scaled by its count's class.
    blocks: list[tuple[slice, Edges]]


class EncoderInputs:
    """Each part is computed when first needed and then kept."""

    def __init__(self, adjacency: Adjacency, relation_graph: RelationGraph | None = None) -> None:
        self.adjacency = adjacency
        self.relation_graph = relation_graph or RelationGraph.of(adjacency)
        self._sampled: dict[int, tuple[Ints, Floats]] = {}

    @cached_property
    def by_direction(self) -> ByDirection:
        return ByDirection(self.adjacency)

    @cached_property
    def back_runs(self) -> Ints:
        return back_runs(self.adjacency)

    @cached_property
    def fans(self) -> Ints:
        return fan_classes(self.adjacency, self.back_runs)

    @cached_property
    def all_edges(self) -> Edges:
        graph = self.adjacency
        run = owners(graph.run_edges)
        return int32_edges(
            graph.neighbours, graph.run_nodes()[run], graph.run_direction[run], 0 * run
        )

    @cached_property
    def paper_links(self) -> Edges:
        source, target, kind, _ = self.relation_graph.edges()
        return int32_edges(target, source, kind, 0 * kind)

    @cached_property
    def weighted_links(self) -> Edges:
        """The strongest links of the relation graph, classed by conditional frequency."""
        source, target, kind, shared = self.relation_graph.edges(_LINKS_A_KIND)
        heads = self.relation_graph.heads[np.where(kind < 2, target, inverse(target))]
        strength = np.minimum(np.log2(heads / shared), LINK_STRENGTHS - 1).astype(np.int32)
        each: Ints = np.arange(self.adjacency.directions)
        inverses = (each, inverse(each), np.full_like(each, LINK_KINDS - 1), 0 * each)
        links = (target, source, kind, strength)
        return int32_edges(*map(np.concatenate, zip(links, inverses, strict=True)))

    @cached_property
    def profiles(self) -> Profiles:
        graph, blocks = self.adjacency, []
        digests = [self._profile_digests(some) for some in slices(graph.nodes, PROFILES_A_BLOCK)]
        _, examples, of_node, sizes = np.unique(
            np.concatenate(digests), return_index=True, return_inverse=True, return_counts=True
        )
        for block in slices(len(examples), PROFILES_A_BLOCK):
            nodes = examples[block]
            profile, runs = spans(graph.node_runs[nodes], graph.node_runs[nodes + 1])
            counts = graph.run_edges[runs + 1] - graph.run_edges[runs]
            count_class = np.minimum(np.round(1.5 * np.log2(counts)), COUNT_CLASSES - 1)
            entries = int32_edges(profile, 0 * profile, graph.run_direction[runs], count_class)
            blocks.append((block, entries))
        return Profiles(of_node.astype(np.int32), sizes, examples, blocks)

    def _profile_digests(self, nodes: slice) -> Ints:
        graph, offsets = self.adjacency, self.adjacency.node_runs[nodes.start : nodes.stop + 1]
        counts = np.diff(graph.run_edges[offsets[0] : offsets[-1] + 1])
        codes = scramble(counts * graph.directions + graph.run_direction[offsets[0] : offsets[-1]])
        return np.diff(np.insert(np.cumsum(codes), 0, 0)[offsets - offsets[0]])

    def relation_features(self, query: int) -> Floats:
        """[directions, RELATION_FEATURES]: each direction and its inverse, seen from both ends."""
        flipped = inverse(np.arange(self.adjacency.directions))
        parts = [self._seen_from(query), self._seen_from(inverse(query)), self._shapes]
        own = np.hstack([self._shapes[query], self._shapes[inverse(query)]])
        return np.hstack(
            [*parts, *(part[flipped] for part in parts), np.tile(own, (len(flipped), 1))]
        )

    def node_features(self, query: int) -> Floats:
        """[profiles, NODE_FEATURES]: a node's degree, and its record as a head and as an answer."""
        features = np.zeros((len(self.profiles.sizes), NODE_FEATURES), np.float32)
        features[:, :2] = self._degree_features
        for column, direction in ((2, query), (5, inverse(query))):
            profile = self.profiles.of_node[self.by_direction.heads(direction)]
            counts = self.by_direction.counts(direction)
            features[profile, column] = 1
            features[profile, column + 1] = np.log(counts) / 2
            features[profile, column + 2] = np.sqrt(counts / self._edge_counts[direction]) * 2
        # How a node's degree stands among those of the direction's known answers.
        degrees = self._degrees
        answers = np.bincount(degrees[profile], minlength=degrees.max() + 1)
        share_below = (np.cumsum(answers) + 1) / (answers.sum() + 1)
        features[:, 8] = (2 * share_below - 1)[degrees]
        features[:, 9] = (np.log(share_below + 0.01) / 2)[degrees]
        return features

    def _seen_from(self, query: int) -> Floats:
        features = np.zeros((self.adjacency.directions, SAMPLED_FEATURES + 3), np.float32)
        rows, values = self._sample(query)
        features[rows, :SAMPLED_FEATURES] = values
        heads, neighbours, shared = self.relation_graph
        features[neighbours[query], -3] = np.sqrt(shared[query] / (heads[query] + 1))
        features[neighbours[query], -2] = np.sqrt(shared[query] / (heads[neighbours[query]] + 1))
        features[query, -1] = 1
        return features

    def _sample(self, query: int) -> tuple[Ints, Floats]:
        """The rows of `sampled_features` that are not zero: with many types, most are."""
        if query not in self._sampled:
            heads = self.by_direction.heads(query)
            picks = np.random.default_rng(0).choice(
                len(heads), min(len(heads), SAMPLED_HEADS), False
            )
            features = sampled_features(self.adjacency, heads[picks], query)
            rows = np.flatnonzero(features.any(axis=1))
            self._sampled[query] = rows, features[rows]
        return self._sampled[query]

    @cached_property
    def _edge_counts(self) -> Floats:
        graph = self.adjacency
        return np.bincount(graph.run_direction, graph.run_sizes(), graph.directions) + 1.0

    @cached_property
    def _shapes(self) -> Floats:
        """[directions, 3]: log mean fan-out, the share of heads with one answer, and rarity."""
        graph, heads = self.adjacency, self.relation_graph.heads + 1
        single = np.bincount(graph.run_direction, graph.run_sizes() == 1, graph.directions)
        columns = [np.log(self._edge_counts / heads) / 3, single / heads, heads**-0.5]
        return np.stack(columns, axis=1).astype(np.float32)

    @cached_property
    def _degrees(self) -> Ints:
        return self.adjacency.degrees()[self.profiles.examples]

    @cached_property
    def _degree_features(self) -> Floats:
        directions = np.diff(self.adjacency.node_runs)[self.profiles.examples]
        return np.log1p(np.stack([self._degrees, directions], axis=1)) / 2
