"""Measures a model on edges that it cannot see."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from engine.arrays import Triples
from engine.errors import InputError
from engine.evaluation.metrics import Ranking
from engine.files.datasets import SplitName, read_benchmark
from engine.files.few_shot import is_few_shot, read_few_shot
from engine.graph.adjacency import Adjacency, both_ways, one_way
from engine.graph.splits import held_out
from engine.models.encoder.inputs import EncoderInputs
from engine.models.scores import Scorer
from engine.models.texts import Texts
from engine.pipelines.decisions import decided_facts
from engine.pipelines.fit import Fitted
from engine.pipelines.models.model import Model
from engine.pipelines.models.texts import dataset_texts, snapshot_texts
from engine.progress import Reporter
from engine.results import Decision, Evaluated

_FACTS_BY_DEFAULT = 5000
FEW_FACTS = 50


class Exam(NamedTuple):
    """A model's ranks for the edges that were hidden from the user's graph."""

    seen: Adjacency
    hidden: Triples
    asked: Triples  # a sample of those, in random order
    ranking: Ranking  # of `both_ways(asked)`


def on_graph(fitted: Fitted, decisions: Sequence[Decision], sample: int | None) -> Exam:
    snapshot, model, reporter = fitted.snapshot, fitted.model, fitted.context.reporter
    graph = snapshot.adjacency
    visible, hidden = held_out(graph.facts(), snapshot.nodes.identities, model.split_seed)
    # A model would be graded on finding its own predictions again.
    hidden = hidden[~decided_facts(snapshot, decisions, as_accepted=True).states(hidden)]
    if not len(hidden) or not len(visible):
        raise InputError(
            "The graph is too small to hide edges from; evaluate one with more of them."
        )
    if len(hidden) < FEW_FACTS:
        reporter.note(f"The graph is too small to judge: only {len(hidden)} edges could be hidden.")
    seen, asked = graph.with_only(visible), _sampled(hidden, sample or _FACTS_BY_DEFAULT, model)
    texts = partial(snapshot_texts, snapshot)
    return Exam(seen, hidden, asked, _rank(model, seen, texts, both_ways(asked), graph, reporter))


def on_benchmark(
    folder: Path, split: SplitName, shots: int | None, model: Model, sample: int | None,
    reporter: Reporter,
) -> Evaluated:  # fmt: skip
    if is_few_shot(folder) != (shots is not None):
        raise InputError(
            f"{folder} is a few-shot benchmark; say how many edges a node has, as in `--shots 3`."
            if shots is None
            else f"{folder} has no `background` triples, so it is not few-shot; drop `--shots`."
        )
    data = read_benchmark(folder, split) if shots is None else read_few_shot(folder, split, shots)
    if data.from_head is None:
        targets = both_ways(_sampled(data.targets, sample, model))
    else:
        targets = _sampled(one_way(data.targets, data.from_head), sample, model)
    size = len(data.keys), len(data.relations)
    seen = Adjacency.from_facts(data.graph, *size)
    truth = Adjacency.from_facts(
        np.concatenate([data.graph, data.targets, data.other_truths]), *size
    )
    texts = partial(dataset_texts, folder, data)
    return _rank(model, seen, texts, targets, truth, reporter).summary()


def scorer_for(model: Model, seen: Adjacency, texts: Callable[[], Texts]) -> Scorer:
    """Fitted to `seen` alone, so that nothing that it is asked for has leaked into it."""
    texts = cache(texts)
    if adaptation := model.adaptation(seen, texts):
        model = model.adapted(adaptation, texts().relations)
    return model.scorer(EncoderInputs(seen), texts)


def _sampled(triples: Triples, sample: int | None, model: Model) -> Triples:
    if sample is None:
        return triples
    return triples[np.random.default_rng(model.choice.seed).permutation(len(triples))[:sample]]


def _rank(
    model: Model, seen: Adjacency, texts: Callable[[], Texts], targets: Triples, truth: Adjacency,
    reporter: Reporter,
) -> Ranking:  # fmt: skip
    with reporter.task("Ranking", len(targets)) as advance:
        return Ranking.of(partial(scorer_for, model, seen, texts), targets, truth, advance)
