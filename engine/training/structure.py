"""What the knowledge encoder is trained to do: find hidden edges, within a budget."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from engine.graph.adjacency import Adjacency
from engine.kernels.frontier import Budget
from engine.models.encoder.inputs import EncoderInputs
from engine.models.encoder.model import Encoder
from engine.training.episodes import Episodes
from engine.training.loop import Objective

# Budgets take turns, so that the weights suit whichever one is used later.
_BUDGETS = [
    Budget(128, 4096),
    Budget(192, 4096),
    Budget(256, 8192),
    Budget(192, 8192),
    Budget(512, 16384),
]


def objectives(
    encoder: Encoder, graphs: Sequence[Adjacency], seed: int, *, general: bool, by_pair: float
) -> list[Objective]:
    """Whole graphs teach hubs and density.

    A `general` model also sees variations on their parts.
    """
    episodes = partial(Episodes, graphs, lambda graph, *_: EncoderInputs(graph))
    whole = partial(
        episodes, variety="whole", alive=7 if general else 1, turns=120, by_pair=by_pair
    )
    varied = partial(episodes, variety="remodelled", alive=23, turns=12)
    supplies = [whole, whole, varied, varied] if general else [whole, whole]
    return [partial(_loss, encoder, supply([seed, n])) for n, supply in enumerate(supplies)]


def _loss(encoder: Encoder, episodes: Episodes[EncoderInputs], step: int) -> Tensor:
    """Softmax cross-entropy over all nodes, with the query's other true answers left out."""
    episode, targets, directions, slots = batch = episodes.batch(step, queries_a_direction=7)
    view = encoder.condition(episode.inputs, directions)
    scores = encoder(view, targets[:, 0], slots, _BUDGETS[step % len(_BUDGETS)])
    scores[batch.other_truths()] = -torch.inf
    answers = torch.as_tensor(targets[:, 2], dtype=torch.int64, device=scores.device)
    return torch.nn.functional.cross_entropy(scores, answers)
