"""Measures a model on edges that it cannot see."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from engine.arrays import Triples
from engine.errors import InputError
from engine.evaluation import metrics
from engine.files.datasets import SplitName, read_benchmark
from engine.graph.adjacency import Adjacency
from engine.graph.snapshot import Snapshot
from engine.graph.splits import held_out
from engine.models.texts import Texts
from engine.pipelines.models import Model
from engine.pipelines.review import decided_facts
from engine.pipelines.texts import dataset_texts, snapshot_texts
from engine.progress import Reporter
from engine.results import Decision, Evaluated

_FACTS_BY_DEFAULT = 5000
_FEW_FACTS = 50


def on_graph(
    snapshot: Snapshot,
    decisions: Sequence[Decision],
    model: Model,
    sample: int | None,
    reporter: Reporter,
) -> Evaluated:
    graph, texts = snapshot.adjacency, partial(snapshot_texts, snapshot)
    visible, hidden = held_out(graph.facts(), model.choice.seed)
    # A model would be graded on finding its own predictions again.
    accepted = decided_facts(snapshot, decisions, as_accepted=True)
    hidden = hidden[~accepted.states(hidden)]
    if not len(hidden) or not len(visible):
        raise InputError(
            "The graph is too small to hide edges from; evaluate one with more of them."
        )
    if len(hidden) < _FEW_FACTS:
        reporter.note(f"Only {len(hidden)} edges could be hidden, so these figures are rough.")
    seen = Adjacency.from_facts(visible, graph.nodes, graph.relations)
    return _rank(model, seen, texts, hidden, graph, sample or _FACTS_BY_DEFAULT, reporter)


def on_benchmark(
    folder: Path, split: SplitName, model: Model, sample: int | None, reporter: Reporter
) -> Evaluated:
    data = read_benchmark(folder, split)
    size = len(data.keys), len(data.relations)
    truth = Adjacency.from_facts(
        np.concatenate([data.graph, data.targets, data.other_truths]), *size
    )
    return _rank(
        model,
        Adjacency.from_facts(data.graph, *size),
        partial(dataset_texts, folder, data),
        data.targets,
        truth,
        sample,
        reporter,
    )


def _rank(
    model: Model,
    seen: Adjacency,
    texts: Callable[[], Texts],
    targets: Triples,
    truth: Adjacency,
    sample: int | None,
    reporter: Reporter,
) -> Evaluated:
    if sample is not None:
        targets = targets[
            np.random.default_rng(model.choice.seed).permutation(len(targets))[:sample]
        ]
    with reporter.task("Ranking", 2 * len(targets)) as advance:
        return metrics.evaluate(lambda: model.scorer(seen, texts), targets, truth, advance)
