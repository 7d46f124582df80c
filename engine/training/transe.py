"""TransE vectors for a graph, which ENGRAM's networks start from."""

import time

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, embedding, normalize

from engine.arrays import Triples
from engine.graph.adjacency import both_ways, relation_of

_BATCH, _RANDOM_NEGATIVES = 512, 512
_SHARPNESS = 12.0
_EPOCHS = 12
_RATE = 0.1


def train_transe(
    facts: Triples, shape: tuple[int, int, int], seed: int,
    seconds: float, steps: int | None, device: torch.device,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """Vectors of unit length for the nodes, and translations. `shape` is nodes, relations, width.

    Stops after a dozen passes, or sooner after `steps` if given and else after `seconds`. A batch
    shares its negatives, so one product ranks each answer against a thousand others.
    """
    (nodes, relations, width), rng = shape, np.random.default_rng(seed)
    start = rng.standard_normal((nodes + relations, width), np.float32)
    table = torch.from_numpy(start).mul_(0.1).to(device)
    squares = table.new_zeros(len(table))
    directed, deadline = both_ways(facts).astype(np.int64), time.monotonic() + seconds
    for _ in range(min(max(100, _EPOCHS * len(directed) // _BATCH), steps or 2**62)):
        if not steps and time.monotonic() > deadline:
            break
        head, direction, tail = directed[rng.integers(len(directed), size=_BATCH)].T
        candidates, answer = np.unique(
            np.append(tail, rng.integers(nodes, size=_RANDOM_NEGATIVES)), return_inverse=True
        )
        wanted = np.concatenate([head, nodes + relation_of(direction), candidates])
        rows, place = (
            torch.as_tensor(a, device=device) for a in np.unique(wanted, return_inverse=True)
        )
        used = table[rows].requires_grad_()
        h, r, t = embedding(place, used).split([_BATCH, _BATCH, len(candidates)])
        sign = r.new_tensor(np.where(direction % 2, -0.3, 0.3))[:, None]
        logits = _SHARPNESS * (normalize(h) + sign * r) @ normalize(t).T
        loss = cross_entropy(logits, torch.as_tensor(answer[:_BATCH], device=device))
        (gradient,) = torch.autograd.grad(loss, used)
        # Adagrad with one sum a row, so that the optimiser adds nothing to the table's size.
        squares[rows] += gradient.square().mean(dim=1)
        table[rows] = used.detach() - _RATE * gradient / (squares[rows, None].sqrt() + 1e-12)
    return normalize(table[:nodes]).half(), 0.3 * table[nodes:]
