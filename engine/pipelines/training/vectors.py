"""The stage of training that gives ENGRAM or `auto` a vector for each node."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from engine.arrays import Triples
from engine.files.atomic import write_atomically
from engine.models.texts import Texts
from engine.pipelines.training.trainer import Trainer
from engine.training.vectors import Job


def fit_vectors(
    trainer: Trainer, model: nn.Module, learn: Callable[[Job], dict[str, Tensor]], facts: Triples,
    texts: Texts, share: float, kept: Path,
) -> float:  # fmt: skip
    """Takes at most that `share` of the time, and says how many seconds it took.

    The vectors are `kept`, since a checkpoint fits no others.
    """
    seen, numbered = np.unique(facts[:, ::2], return_inverse=True)
    if not kept.exists():
        options, table, started = trainer.options, model.get_buffer("table"), time.monotonic()
        job = Job(
            np.insert(numbered, 1, facts[:, 1], axis=1),
            len(seen),
            len(texts.relations),
            table.shape[1],
            trainer.choice.seed,
            60 * options.minutes * share,
            options.steps and 10 * options.steps,
            table.device,
        )
        with trainer.reporter.task("Learning a vector for each node", 1):
            learnt = learn(job) | {"seconds": torch.tensor(time.monotonic() - started)}
        write_atomically(kept, save(learnt))
    stored = load_file(kept) | {"keys": torch.from_numpy(texts.identities.nodes[seen])}
    model.load_state_dict(stored, strict=False)
    return float(stored["seconds"])
