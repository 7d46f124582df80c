"""Training ENGRAM on one graph: first TransE, then the prefix and the networks."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor

from engine.arrays import digests
from engine.errors import InputError
from engine.files.atomic import write_atomically
from engine.graph.adjacency import Adjacency, as_facts
from engine.models.engram.config import ABLATIONS, PRESETS
from engine.models.engram.model import Engram
from engine.models.texts import Texts
from engine.pipelines import weights
from engine.pipelines.pool import open_pool
from engine.pipelines.training.trainer import Trainer
from engine.results import Trained
from engine.training.engram import Tasks, objectives
from engine.training.loop import Schedule
from engine.training.transe import train_transe

_TRANSE_SHARE = 0.25  # of the time, at most
_RATE = 6e-3


def train_engram(trainer: Trainer, tasks: Tasks, texts: Texts) -> Trained:
    options, choice = trainer.options, trainer.choice
    if options.start:
        raise InputError("ENGRAM is trained anew for each graph; drop `--start`.")
    seen, numbered = np.unique(tasks.background[:, ::2], return_inverse=True)
    config = replace(
        trainer.shape(PRESETS, ABLATIONS), relations=list(texts.relations), nodes=len(seen)
    )
    model = weights.build(config, choice)
    assert isinstance(model, Engram)
    pool = open_pool(model, texts, trainer.home, trainer.reporter)

    checkpoint = trainer.checkpoint(part.tobytes() for part in tasks)
    vectors = checkpoint.with_suffix(".transe")
    facts = np.insert(numbered, 1, tasks.background[:, 1], axis=1)
    stored = _transe(trainer, model, facts, vectors)
    seconds = float(stored.pop("seconds"))
    keys = torch.from_numpy(digests([texts.keys[node] for node in seen]))
    model.load_state_dict(stored | {"keys": keys}, strict=False)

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


def _transe(trainer: Trainer, model: Engram, facts: np.ndarray, path: Path) -> dict[str, Tensor]:
    """Kept beside the checkpoint, whose networks would fit no other vectors."""
    if not path.exists():
        config, options, started = model.config, trainer.options, time.monotonic()
        with trainer.reporter.task("Fitting TransE", 1):
            table, translations = train_transe(
                facts,
                (config.nodes, len(config.relations), config.width),
                trainer.choice.seed,
                60 * options.minutes * _TRANSE_SHARE,
                options.steps and 10 * options.steps,
                model.table.device,
            )
        seconds = torch.tensor(time.monotonic() - started)
        write_atomically(
            path, save({"table": table, "translations": translations, "seconds": seconds})
        )
    return load_file(path)
