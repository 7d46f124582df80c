"""The paper's hinge loss (eq. 11), and the softmax that measures better."""

import torch
from torch import Tensor

NEGATIVES = 8
_MARGIN = 1.0


def hinge_loss(answers: Tensor, negatives: Tensor) -> Tensor:
    """[queries] and [queries, NEGATIVES] scores. Eq. 11 lacks the 0 in its max."""
    return (_MARGIN - answers[:, None] + negatives).relu().mean()


def softmax_loss(scores: Tensor, answers: Tensor) -> Tensor:
    """[queries, candidates] scores, and [queries] columns."""
    return torch.nn.functional.cross_entropy(scores, answers)
