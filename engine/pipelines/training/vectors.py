"""The stage of ENGRAM's training that gives it a TransE vector for each node."""

import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save

from engine.arrays import Triples
from engine.files.atomic import write_atomically
from engine.models.engram.model import Engram
from engine.models.texts import Texts
from engine.pipelines.training.trainer import Trainer
from engine.training.transe import train_transe

_SHARE = 0.25  # of the time, at most


def fit_vectors(trainer: Trainer, model: Engram, facts: Triples, texts: Texts, kept: Path) -> float:
    """Says how many seconds it took. They are `kept`, since a checkpoint fits no other vectors."""
    seen, numbered = np.unique(facts[:, ::2], return_inverse=True)
    if not kept.exists():
        options, started = trainer.options, time.monotonic()
        with trainer.reporter.task("Fitting TransE", 1):
            table, translations = train_transe(
                np.insert(numbered, 1, facts[:, 1], axis=1),
                (len(seen), len(texts.relations), model.config.width),
                trainer.choice.seed,
                60 * options.minutes * _SHARE,
                options.steps and 10 * options.steps,
                model.table.device,
            )
        seconds = torch.tensor(time.monotonic() - started)
        write_atomically(
            kept, save({"table": table, "translations": translations, "seconds": seconds})
        )
    stored = load_file(kept) | {"keys": torch.from_numpy(texts.identities.nodes[seen])}
    model.load_state_dict(stored, strict=False)
    return float(stored["seconds"])
