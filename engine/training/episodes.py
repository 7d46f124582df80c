"""Training examples: a graph with some edges hidden, and queries for those edges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Ints, Triples
from engine.errors import InputError
from engine.graph.adjacency import Adjacency, both_ways
from engine.graph.splits import hide_facts, hide_pairs
from engine.models.encoder.inputs import EncoderInputs
from engine.training.variations import region, remodel, renumber

_DIRECTIONS_A_BATCH = 4
_QUERIES_A_DIRECTION = 7
_ATTEMPTS = 50


class Episode(NamedTuple):
    inputs: EncoderInputs  # counted without the hidden edges, which would otherwise leak
    truth: Adjacency
    targets: Triples  # directed


class Batch(NamedTuple):
    episode: Episode
    targets: Triples
    directions: Ints  # distinct
    slots: Ints  # each target's position in `directions`


class Episodes:
    """An endless supply that depends only on the seed and the step, so training can resume.

    Preparing a graph costs as much as many batches, so a few episodes take turns, and each is
    replaced after `turns` of them.
    """

    def __init__(
        self,
        graphs: Sequence[Adjacency],
        seed: Sequence[int],
        *,
        varied: bool,
        alive: int,
        turns: int,
    ) -> None:
        self._graphs = [(graph, graph.facts()) for graph in graphs]
        sizes = np.array([graph.edges * graph.relations for graph in graphs]) ** 0.25
        self._weights = sizes / sizes.sum()
        self._seed, self._varied, self._alive, self._turns = list(seed), varied, alive, turns
        self._current: dict[int, tuple[int, Episode]] = {}

    def batch(self, step: int) -> Batch:
        turn, place = divmod(step, self._alive)
        generation = (turn + place * self._turns // self._alive) // self._turns
        if place not in self._current or self._current[place][0] != generation:
            rng = np.random.default_rng([*self._seed, 0, place, generation])
            self._current[place] = generation, self._episode(rng)
        return _draw(self._current[place][1], np.random.default_rng([*self._seed, 1, step]))

    def _episode(self, rng: np.random.Generator) -> Episode:
        for _ in range(_ATTEMPTS):
            graph, facts = self._graphs[rng.choice(len(self._graphs), p=self._weights)]
            if self._varied:
                facts = renumber(remodel(region(graph, facts, rng), rng))
            share = rng.uniform(0.08, 0.3) if self._varied else rng.uniform(0.03, 0.08)
            if rng.random() < (0.1 if self._varied else 0.4):
                visible, hidden = hide_pairs(facts, share, int(rng.integers(2**31)))
            else:
                visible, hidden = hide_facts(facts, share, rng)
            nodes, relations = (
                int(facts[:, ::2].max(initial=0)) + 1,
                int(facts[:, 1].max(initial=0)) + 1,
            )
            seen = Adjacency.from_facts(visible, nodes, relations)
            answerable = hidden[(seen.degrees() > 0)[hidden[:, ::2]].all(axis=1)]
            if len(answerable):
                truth = Adjacency.from_facts(facts, nodes, relations)
                return Episode(EncoderInputs(seen), truth, both_ways(answerable))
        raise InputError(
            "The graph is too small to train on: no edge can be hidden and found again."
        )


def _draw(episode: Episode, rng: np.random.Generator) -> Batch:
    """Queries come in groups of one direction, because a group shares its background."""
    direction = episode.targets[:, 1]
    picks = []
    for wanted in rng.choice(direction, _DIRECTIONS_A_BATCH):
        alike = np.flatnonzero(direction == wanted)
        picks.append(rng.choice(alike, min(len(alike), _QUERIES_A_DIRECTION), replace=False))
    targets = episode.targets[np.concatenate(picks)]
    directions, slots = np.unique(targets[:, 1].astype(np.int64), return_inverse=True)
    return Batch(episode, targets, directions, slots)
