"""Measures a model on edges that it cannot see."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np

from engine.arrays import Triples
from engine.errors import InputError
from engine.evaluation import metrics
from engine.files.datasets import SplitName, read_benchmark
from engine.files.few_shot import is_few_shot, read_few_shot
from engine.graph.adjacency import Adjacency, both_ways, one_way
from engine.graph.snapshot import Snapshot
from engine.graph.splits import held_out
from engine.models.encoder.inputs import EncoderInputs
from engine.models.scores import Scorer
from engine.models.texts import Texts
from engine.pipelines.decisions import decided_facts
from engine.pipelines.models.model import Model
from engine.pipelines.models.texts import dataset_texts, snapshot_texts
from engine.progress import Reporter
from engine.results import Decision, Evaluated

_FACTS_BY_DEFAULT = 5000
FEW_FACTS = 50


def on_graph(
    snapshot: Snapshot,
    decisions: Sequence[Decision],
    model: Model,
    sample: int | None,
    reporter: Reporter,
) -> Evaluated:
    seen, hidden = hidden_from(snapshot, decisions, model)
    if len(hidden) < FEW_FACTS:
        reporter.note(f"Only {len(hidden)} edges could be hidden, so these figures are rough.")
    targets = both_ways(_sampled(hidden, sample or _FACTS_BY_DEFAULT, model))
    texts = partial(snapshot_texts, snapshot)
    return _rank(model, seen, texts, targets, snapshot.adjacency, reporter)


def hidden_from(
    snapshot: Snapshot, decisions: Sequence[Decision], model: Model
) -> tuple[Adjacency, Triples]:
    """The graph that a model may see, and the facts to ask it for."""
    graph = snapshot.adjacency
    visible, hidden = held_out(graph.facts(), snapshot.nodes.identities, model.split_seed)
    # A model would be graded on finding its own predictions again.
    hidden = hidden[~decided_facts(snapshot, decisions, as_accepted=True).states(hidden)]
    if not len(hidden) or not len(visible):
        raise InputError(
            "The graph is too small to hide edges from; evaluate one with more of them."
        )
    return graph.with_only(visible), hidden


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
    return _rank(model, seen, partial(dataset_texts, folder, data), targets, truth, reporter)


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
) -> Evaluated:  # fmt: skip
    with reporter.task("Ranking", len(targets)) as advance:
        return metrics.evaluate(partial(scorer_for, model, seen, texts), targets, truth, advance)
