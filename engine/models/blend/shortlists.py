"""Each query's likeliest answers, with all the signals that the blend weighs."""

import threading
from typing import NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, spans
from engine.graph.adjacency import inverse
from engine.kernels.best import Allowed, best_answers
from engine.models.blend import votes as columns
from engine.models.blend.rules import Rulebook
from engine.models.blend.traits import Traits, edge_traits
from engine.models.blend.votes import EDGES, WORDS, Ballots, Lore, count_votes
from engine.models.encoder.inputs import EncoderInputs
from engine.models.scores import Queries, Scores
from engine.recent import Recent

LENGTH = 64
_RELATIVE = [
    kind + vote
    for kind in (EDGES, WORDS)
    for vote in (columns.CONSTANTS, columns.NEIGHBOURS, columns.SHARED, columns.FELLOWS)
]
_VOTED = [*range(EDGES + columns.NAMED), *range(WORDS, WORDS + columns.USUAL)]
SIGNALS = len(_VOTED) + len(_RELATIVE) + 14 + 13


class Shortlists(NamedTuple):
    nodes: Ints  # [queries, LENGTH], padded with -1
    shares: Floats  # [queries, LENGTH] log, by the encoder, among all but the known answers
    signals: Floats  # [queries, LENGTH, SIGNALS]
    log_totals: Floats  # [queries] a score less this is its share
    surest: Floats  # [queries, LENGTH] the confidence of the surest path rule


class _Direction(NamedTuple):
    lore: Lore
    counts: Ints  # [nodes] of answers
    answered: Ints  # [nodes] how often each is an answer
    habits: Floats


class Shortlister:
    def __init__(
        self, inputs: EncoderInputs, words: Traits, rulebook: Rulebook, cache_bytes: int
    ) -> None:
        self._graph = graph = inputs.adjacency
        self._index, self._rulebook = inputs.by_direction, rulebook
        self._edges, self._words = edge_traits(graph, inputs.back_runs), words
        self._sizes = [np.log1p(np.diff(t.node_offsets), dtype="f") for t in (self._edges, words)]
        self._anything = Allowed.everything(graph.nodes)
        self._no_penalty = np.zeros(graph.nodes, np.float32)
        size = 12 * graph.nodes + 4 * len(words.member_offsets)
        self._recent = Recent[int, _Direction](max(3, cache_bytes // size))
        self._thread = threading.local()

    def __call__(self, queries: Queries, scores: Scores) -> Shortlists:
        """For queries of one direction, given the encoder's scores."""
        heads, direction = queries.heads.astype(np.int32), int(queries.directions[0])
        about, baseline = self._recent.get(direction, self._about), scores.baseline
        allowed = self._anything._replace(answer_kinds=np.ones((len(heads), 1), bool))
        nodes, _, log_totals = best_answers(
            self._graph, heads, direction, allowed, LENGTH, baseline.scores, baseline.total_odds,
            scores.offsets, scores.nodes, scores.values, self._no_penalty, baseline.best_first,
        )  # fmt: skip
        votes = count_votes(
            self._graph, self._edges, self._words, about.lore, baseline.scores, heads, nodes,
            self._ballots(),
        )  # fmt: skip
        shares = np.where(nodes < 0, -100, scores.at(nodes) - log_totals[:, None]).astype("f")

        resting = baseline.scores[nodes] - np.log(baseline.total_odds)
        degrees, lengths = self._sizes
        of_node = [
            np.exp(shares),
            np.maximum(shares, -20) / 5,
            np.maximum(shares - shares[:, :1], -20) / 5,
            np.broadcast_to(np.log1p(np.arange(LENGTH)) / 3, nodes.shape),
            np.maximum(resting, -20) / 5,
            np.clip(shares - resting, -15, 15) / 5,
            degrees[nodes] / 3,
            np.log1p(about.answered[nodes]) / 2,
            about.answered[nodes] > 0,
            np.sqrt(about.answered[nodes] / (len(self._index.heads(direction)) + 1)),
            np.log1p(about.counts[nodes]) / 2,
            nodes == heads[:, None],
            lengths[nodes] / 2,
            votes[..., WORDS + columns.USUAL],
        ]
        of_query = [
            degrees[heads] / 3,
            np.log1p(about.counts[heads]) / 2,
            about.counts[heads] == 0,
            np.log1p(about.answered[heads]) / 2,
            lengths[heads] / 2,
            np.maximum(shares[:, 0], -10) / 3,
            np.clip(log_totals - np.log(baseline.total_odds), -10, 15) / 5,
        ]
        relative = votes[..., _RELATIVE]
        parts = [
            np.log1p(30 * votes[..., _VOTED]) / 2,
            relative / (relative.max(axis=1, keepdims=True) + 1e-4),
            np.stack(of_node, axis=-1, dtype="f"),
            np.stack(of_query, axis=-1, dtype="f")[:, None],
            about.habits,
        ]
        wide = [np.broadcast_to(part, (*nodes.shape, part.shape[-1])) for part in parts]
        surest = votes[..., columns.SUREST : columns.SUMMED].max(axis=-1)
        return Shortlists(nodes, shares, np.concatenate(wide, -1, dtype="f"), log_totals, surest)

    def _ballots(self) -> Ballots:
        if not hasattr(self._thread, "ballots"):
            traits = max(len(own.member_offsets) for own in (self._edges, self._words))
            self._thread.ballots = Ballots.blank(self._graph.nodes, traits)
        return self._thread.ballots

    def _about(self, direction: int) -> _Direction:
        index, run_of = self._index, np.full(self._graph.nodes, -1, np.int32)
        run_of[index.heads(direction)] = index.runs(direction)
        counts, habits = np.zeros((2, len(run_of)), np.int32), []
        for side, way in enumerate((direction, inverse(direction))):
            heads, sizes = index.heads(way), index.counts(way)
            counts[side, heads], some = sizes, len(heads) + 1
            habits += [
                np.log(some) / 5,
                np.log1p(sizes.sum() / some) / 2,
                (sizes == 1).sum() / some,
            ]
        lore = Lore(run_of, self._rulebook.of(direction), self._usual_words(direction))
        return _Direction(lore, counts[0], counts[1], np.array(habits, np.float32))

    def _usual_words(self, direction: int) -> Floats:
        """Each count is one less, so that no answer's own rare words speak for it."""
        words, answers = self._words, self._rulebook.sample(inverse(direction))
        entries = spans(words.node_offsets[answers], words.node_offsets[answers + 1])[1]
        seen, times = np.unique(words.of_node[entries], return_counts=True)
        expected = np.diff(words.member_offsets).astype("f") * (len(answers) / self._graph.nodes)
        lift = -np.log1p(2 * expected)
        lift[seen] += np.log(2 * times - 1)
        return lift
