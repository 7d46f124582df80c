"""Trains PyKEEN's RotatE on one core, and tests the checkpoint that did best on validation.

Usage: python -m scripts.benchmark.rotate FOLDER [--minutes M] [--batch N] [--rate R]
It needs `pip install pykeen`.
"""

import argparse
import time
from copy import deepcopy
from pathlib import Path

import torch
from pykeen.evaluation import RankBasedEvaluator
from pykeen.losses import NSSALoss
from pykeen.models import RotatE
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

from engine.files.datasets import read_benchmark
from scripts.benchmark.bench import report

WIDTH, NEGATIVES, MARGIN, CHECKS, CHECKED_TRIPLES = 128, 32, 6.0, 6, 100

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--minutes", type=float, default=30, help="of processor time, training only")
parser.add_argument("--batch", type=int, default=512)
parser.add_argument("--rate", type=float, default=0.005)
arguments = parser.parse_args()
torch.set_num_threads(1)

data = read_benchmark(arguments.folder)
train, test, valid = (torch.tensor(x).long() for x in (data.graph, data.targets, data.other_truths))
checked = valid[torch.randperm(len(valid), generator=torch.Generator().manual_seed(0))]
triples = CoreTriplesFactory.create(train, len(data.keys), len(data.relations))
model = RotatE(
    triples_factory=triples, embedding_dim=WIDTH, loss=NSSALoss(MARGIN, 1.0), random_seed=0
)
loop = SLCWATrainingLoop(
    model=model,
    triples_factory=triples,
    optimizer=torch.optim.Adam(model.get_grad_params(), arguments.rate, fused=True),
    negative_sampler_kwargs={"num_negs_per_pos": NEGATIVES},
    automatic_memory_optimization=False,
)


def mrr(asked: torch.Tensor) -> float:
    ranks = RankBasedEvaluator().evaluate(
        model, asked, additional_filter_triples=[train, valid, test], batch_size=4, use_tqdm=False
    )
    return ranks.get_metric("both.pessimistic.inverse_harmonic_mean_rank")


done, epochs, checkpoints = 0.0, 0, []
while done < 1:
    loop.optimizer.param_groups[0]["lr"] = arguments.rate * min(1, 2.05 - 2 * done)
    started, epochs = time.process_time(), epochs + 1
    loop.train(triples, epochs, arguments.batch, continue_training=epochs > 1, use_tqdm=False)
    done += (time.process_time() - started) / 60 / arguments.minutes
    if done * CHECKS >= len(checkpoints) + 1:
        checkpoints.append((mrr(checked[:CHECKED_TRIPLES]), deepcopy(model.state_dict())))
model.load_state_dict(max(checkpoints, key=lambda one: one[0])[1])
report(f"{arguments.folder.name} RotatE", epochs=epochs, mrr=mrr(test))
