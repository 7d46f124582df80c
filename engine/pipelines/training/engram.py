"""Training ENGRAM on one graph: first TransE, then the prefix and the networks."""

from dataclasses import replace

import numpy as np

from engine.errors import InputError
from engine.graph.adjacency import Adjacency, as_facts
from engine.models.engram.config import ABLATIONS, PRESETS
from engine.models.engram.model import Engram
from engine.models.texts import Texts
from engine.pipelines.models import weights
from engine.pipelines.models.pool import open_pool
from engine.pipelines.training.trainer import Trainer
from engine.pipelines.training.vectors import fit_vectors
from engine.results import Trained
from engine.training.engram import Tasks, objectives
from engine.training.loop import Schedule
from engine.training.vectors import train_transe

_RATE = 6e-3
_VECTORS_SHARE = 0.25  # of the time, at most


def train_engram(trainer: Trainer, tasks: Tasks, texts: Texts) -> Trained:
    options, choice = trainer.options, trainer.choice
    if options.start:
        raise InputError("ENGRAM is trained anew for each graph; drop `--start`.")
    seen = np.unique(tasks.background[:, ::2])
    config = replace(
        trainer.shape(PRESETS, ABLATIONS), relations=list(texts.relations), nodes=len(seen)
    )
    model = weights.build(config, choice)
    assert isinstance(model, Engram)
    pool = open_pool(model, texts, trainer.home, trainer.reporter)

    checkpoint = trainer.checkpoint(part.tobytes() for part in tasks)
    vectors = checkpoint.with_suffix(".transe")
    seconds = fit_vectors(
        trainer, model, train_transe, tasks.background, texts, _VECTORS_SHARE, vectors
    )
    everything = np.concatenate([tasks.background, as_facts(tasks.edges)])
    truth = Adjacency.from_facts(everything, len(texts.keys), len(texts.relations))
    minutes = max(options.minutes - seconds / 60, options.minutes / 2)
    trained = trainer.run(
        model,
        objectives(model, model.prepare(truth, texts, pool), tasks, choice.seed),
        Schedule(
            minutes, options.steps, _RATE, enough=tasks.enough_steps if config.relational else None
        ),
        checkpoint,
        {"edges": [truth.edges]},
    )
    vectors.unlink()
    return replace(trained, seconds=trained.seconds + seconds)
