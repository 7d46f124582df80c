"""Training a model on the user's graph, or on data sets."""

from functools import partial
from pathlib import Path

from engine.errors import InputError
from engine.files.datasets import facts_in, file_in, read_spare_facts, read_training_graph
from engine.files.few_shot import is_few_shot, read_few_shot_training
from engine.files.questions import read_examples
from engine.graph.adjacency import Adjacency, one_way
from engine.graph.snapshot import Snapshot
from engine.graph.splits import held_out
from engine.options import Question, Training
from engine.pipelines.asking.terrain import Terrain
from engine.pipelines.models.texts import dataset_texts, snapshot_texts
from engine.pipelines.training.auto import train_auto
from engine.pipelines.training.blend import pretrain_blend
from engine.pipelines.training.gcr import train_gcr
from engine.pipelines.training.general import Source, train_general
from engine.pipelines.training.trainer import Trainer
from engine.results import Trained
from engine.suggestions import unknown

TRAINABLE = ("auto", "structure", "krlm", "engram", "gcr")


def on_datasets(trainer: Trainer) -> Trained:
    folders, kind = trainer.options.datasets, _kind(trainer)
    if len(folders) > 1 and trainer.options.output is None:
        raise InputError("A model trained on data sets belongs to no graph; give `--output FILE`.")
    if kind == "gcr":
        return train_gcr(trainer, [_qa_folder(folder, trainer.options) for folder in folders])
    if kind == "engram" and len(folders) == 1 and is_few_shot(folders[0]):
        from engine.pipelines.training.engram import train_engram
        from engine.training.engram import Tasks

        data = read_few_shot_training(folders[0])
        tasks = Tasks(data.graph, one_way(data.targets, data.from_head or ()))
        return train_engram(trainer, tasks, dataset_texts(folders[0], data))
    sources: list[Source] = []
    for folder in folders:
        data = read_training_graph(folder)
        graph = Adjacency.from_facts(data.graph, len(data.keys), len(data.relations))
        if kind == "auto" and len(folders) == 1:
            spare = read_spare_facts(folder, data)
            return train_auto(trainer, graph, dataset_texts(folder, data), spare)
        sources.append((graph, partial(dataset_texts, folder, data)))
    return _train(trainer, sources)


def on_graph(trainer: Trainer, snapshot: Snapshot) -> Trained:
    if _kind(trainer) == "gcr":
        path = trainer.options.questions
        return train_gcr(
            trainer, [(Terrain.of_snapshot(snapshot), read_examples(path) if path else [])]
        )
    graph = snapshot.adjacency
    visible = held_out(graph.facts(), snapshot.nodes.identities, trainer.choice.seed).visible
    seen = graph.with_only(visible)
    return _train(trainer, [(seen, partial(snapshot_texts, snapshot))])


def _train(trainer: Trainer, sources: list[Source]) -> Trained:
    if _kind(trainer) == "auto":
        (graph, texts), *more = sources
        return pretrain_blend(trainer, sources) if more else train_auto(trainer, graph, texts())
    if _kind(trainer) != "engram":
        return train_general(trainer, sources)
    from engine.pipelines.training.engram import train_engram
    from engine.training.engram import Tasks

    if len(sources) > 1:
        raise InputError("ENGRAM learns the nodes of one graph; give one `--dataset`.")
    ((graph, texts),) = sources
    return train_engram(trainer, Tasks.of(graph, trainer.choice.seed), texts())


def _qa_folder(folder: Path, options: Training) -> tuple[Terrain, list[Question]]:
    path = options.questions or file_in(folder, "train")
    return Terrain.of_facts(facts_in(folder, "graph"), folder), read_examples(path) if path else []


def _kind(trainer: Trainer) -> str:
    if trainer.choice.name not in TRAINABLE:
        raise unknown("trainable model", trainer.choice.name, TRAINABLE)
    if trainer.options.questions and trainer.choice.name != "gcr":
        raise InputError("Only gcr learns from questions; drop `--questions`.")
    return trainer.choice.name
