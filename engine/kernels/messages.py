"""Relational message passing as one differentiable operation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from numba import njit
from torch import Tensor

from engine.arrays import Floats, Ints
from engine.kernels.simd import LANES, add_product
from engine.kernels.threads import in_parallel, spare_cores

_WORTH_SPLITTING = 1 << 22  # floats written
_FLOATS_AT_ONCE = 1 << 25  # bounds the messages that an accelerator holds


class Edges(NamedTuple):
    """Parallel int32 arrays. Each picks a row of one operand of `pass_messages`."""

    target: Ints
    source: Ints
    relation: Ints
    scale: Ints


def pass_messages(
    states: Tensor, relations: Tensor, scales: Tensor, edges: Edges, targets: int
) -> Tensor:
    """Summed DistMult: `out[target] += states[source] * relations[relation] * scales[scale]`.

    All operands are [rows, width], and so is the result, with `targets` rows.
    """
    return _PassMessages.apply(edges, targets, states.float(), relations.float(), scales.float())


class _PassMessages(torch.autograd.Function):
    """The product is symmetric, so each gradient is the same sum with two roles swapped."""

    @staticmethod
    def forward(ctx: Any, edges: Edges, targets: int, *factors: Tensor) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(*factors)
        return _sum_products(targets, factors, edges)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients: list[Tensor | None] = [None, None]
        for position, factor in enumerate(ctx.saved_tensors):
            factors, rows = list(ctx.saved_tensors), list(ctx.edges)
            factors[position] = upstream[0]
            rows[0], rows[position + 1] = rows[position + 1], rows[0]
            needed = ctx.needs_input_grad[position + 2]
            gradients.append(_sum_products(len(factor), factors, rows) if needed else None)
        return tuple(gradients)


def _sum_products(size: int, factors: Sequence[Tensor], rows: Sequence[Ints]) -> Tensor:
    out = factors[0].new_zeros(size, factors[0].shape[1])
    if out.device.type != "cpu":
        return sum_products_with_torch(out, factors, rows)
    arrays = [out.numpy(), *(factor.detach().contiguous().numpy() for factor in factors)]
    parts = spare_cores() if len(rows[0]) * out.shape[1] > _WORTH_SPLITTING else 1

    def fill(part: int) -> None:
        # A thread owns whole output rows, so sums need no lock and keep their order.
        _sum_into(*arrays, *rows, size * part // parts, size * (part + 1) // parts)

    list((in_parallel if parts > 1 else map)(fill, range(parts)))
    return out


def sum_products_with_torch(out: Tensor, factors: Sequence[Tensor], rows: Sequence[Ints]) -> Tensor:
    """The same sum from torch's own operations, on whichever device holds `out`."""
    step = max(1, _FLOATS_AT_ONCE // out.shape[1])
    for start in range(0, len(rows[0]), step):
        o, i, j, k = (torch.as_tensor(r[start : start + step], device=out.device) for r in rows)
        # Unlike index_add_, this sorts before it sums on CUDA, so results repeat.
        out.index_put_((o,), factors[0][i] * factors[1][j] * factors[2][k], accumulate=True)
    return out


@njit(nogil=True, cache=True)
def _sum_into(
    out: Floats,
    a: Floats,
    b: Floats,
    c: Floats,
    o: Ints,
    i: Ints,
    j: Ints,
    k: Ints,
    low: int,
    high: int,
) -> None:
    width = out.shape[1]
    whole = width - width % LANES
    for edge in range(len(o)):
        row, x, y, z = o[edge], i[edge], j[edge], k[edge]
        if low <= row < high:
            for lane in range(0, whole, LANES):
                add_product(
                    out,
                    row * width + lane,
                    a,
                    x * width + lane,
                    b,
                    y * width + lane,
                    c,
                    z * width + lane,
                )
            for lane in range(whole, width):
                out[row, lane] += a[x, lane] * b[y, lane] * c[z, lane]
