"""A vector for each node of one graph: TransE's for ENGRAM, and ComplEx's for `auto`."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding, normalize

from engine.arrays import Floats, Ints, Triples
from engine.graph.adjacency import both_ways, forward, relation_of
from engine.models.blend.vectors import turned

_SHARPNESS, _TRANSLATION = 12.0, 0.3
_CUBIC_PENALTY = 0.04  # N3 (Lacroix et al., 2018)


class Job(NamedTuple):
    """Training ends after `steps` if given and else after `seconds`, or when it has had enough."""

    facts: Triples
    nodes: int
    relations: int
    width: int
    seed: int
    seconds: float
    steps: int | None
    device: torch.device


class _Recipe(NamedTuple):
    batch: int  # with as many random negatives
    epochs: int
    spread: float  # of the first values
    rate: Callable[[float], float]  # by the share that is done
    by_row: bool  # Adagrad keeps one sum a row, and so adds nothing to the table's size


class _Batch(NamedTuple):
    """Its queries share their candidates, so one product ranks each answer against all others."""

    heads: Tensor  # [batch, width]
    relations: Tensor  # [batch, width]
    candidates: Tensor  # [candidates, width]
    answers: Tensor  # [batch] among the candidates
    directions: Ints  # [batch]
    log_chances: Floats  # [candidates] of being drawn


def train_transe(job: Job) -> dict[str, Tensor]:
    def loss(batch: _Batch) -> Tensor:
        signs = batch.heads.new_tensor(np.where(batch.directions % 2, -_TRANSLATION, _TRANSLATION))
        moved = normalize(batch.heads) + signs[:, None] * batch.relations
        return cross_entropy(_SHARPNESS * moved @ normalize(batch.candidates).T, batch.answers)

    row_of = relation_of(np.arange(forward(job.relations)))
    recipe = _Recipe(512, 12, 0.1, lambda _: 0.1, by_row=True)
    table, translations = _descend(job, recipe, row_of, loss)
    return {"table": normalize(table).half(), "translations": _TRANSLATION * translations}


def train_complex(job: Job) -> dict[str, Tensor]:
    def loss(batch: _Batch) -> Tensor:
        heads, turns, candidates, answers, _, log_chances = batch
        logits = torch.addmm(heads.new_tensor(-log_chances), turned(heads, turns), candidates.T)
        cubes = sum((x.abs() * x * x).sum() for x in (heads, turns, embedding(answers, candidates)))
        return cross_entropy(logits, answers) + _CUBIC_PENALTY * cubes / len(heads)

    recipe = _Recipe(1024, 40, 0.01, lambda done: 0.2 * min(1, 2 - 2 * done), by_row=False)
    table, turns = _descend(job, recipe, np.arange(forward(job.relations)), loss)
    return {"table": table.half(), "turns": turns.clone()}


def _descend(
    job: Job, recipe: _Recipe, row_of: Ints, loss: Callable[[_Batch], Tensor]
) -> tuple[Tensor, Tensor]:
    """The nodes' vectors, and the relations', among which `row_of` places each direction."""
    nodes, size, rng = job.nodes, recipe.batch, np.random.default_rng(job.seed)
    start = rng.standard_normal((nodes + row_of.max() + 1, job.width), np.float32)
    table = torch.from_numpy(start).mul_(recipe.spread).to(job.device)
    squares = table.new_zeros(len(table), 1 if recipe.by_row else job.width)
    directed = both_ways(job.facts).astype(np.int64)
    draws = size * (np.bincount(directed[:, 2], minlength=nodes) / len(directed) + 1 / nodes)
    log_chances, started = np.log(-np.expm1(-draws)), time.monotonic()
    steps = min(max(100, recipe.epochs * len(directed) // size), job.steps or 2**62)
    for step in range(steps):
        done = max(step / steps, 0 if job.steps else (time.monotonic() - started) / job.seconds)
        if done >= 1:
            break
        head, direction, tail = directed[rng.integers(len(directed), size=size)].T
        candidates, answer = np.unique(
            np.append(tail, rng.integers(nodes, size=size)), return_inverse=True
        )
        wanted = np.concatenate([head, nodes + row_of[direction], candidates])
        rows, place, answers = (
            torch.as_tensor(part, device=job.device)
            for part in (*np.unique(wanted, return_inverse=True), answer[:size])
        )
        used = table[rows].requires_grad_()
        h, r, t = embedding(place, used).split([size, size, len(candidates)])
        error = loss(_Batch(h, r, t, answers, direction, log_chances[candidates]))
        (gradient,) = torch.autograd.grad(error, used)
        square = gradient.square().mean(dim=1, keepdim=True) if recipe.by_row else gradient.square()
        squares[rows] = sums = squares[rows] + square
        table[rows] = used.detach() - recipe.rate(done) * gradient / (sums.sqrt() + 1e-12)
    return table[:nodes], table[nodes:]
