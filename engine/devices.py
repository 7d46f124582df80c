"""Moves arrays to a device, and says how much of its memory a batch may take."""

from typing import Any

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor

from engine.arrays import slices

_ITEMS_A_PIECE = 1 << 22  # torch keeps pinned memory for reuse, so a graph goes in pieces


def to_device(
    array: NDArray[Any], device: torch.device, dtype: torch.dtype | None = None
) -> Tensor:
    """On a CPU the result may share the array's memory. For a GPU, the host does not wait."""
    if device.type != "cuda":
        return torch.as_tensor(array, dtype=dtype, device=device)
    return _streamed(array, device, dtype)


def _streamed(array: NDArray[Any], device: torch.device, dtype: torch.dtype | None) -> Tensor:
    dtype = dtype or torch.from_numpy(np.empty(0, array.dtype)).dtype
    out = torch.empty(array.shape, dtype=dtype, device=device)
    source, target = array.reshape(-1), out.view(-1)
    for piece in slices(array.size, _ITEMS_A_PIECE):
        # Nothing else writes to this copy, and torch does not reuse it until the GPU has read it.
        staged = torch.empty(piece.stop - piece.start, dtype=dtype, pin_memory=out.is_cuda)
        staged.numpy()[:] = source[piece]
        target[piece].copy_(staged, non_blocking=True)
    return out


def batch_bytes(device: torch.device, at_once: int = 1) -> int:
    """What each of `at_once` batches may take, so that half of the free memory stays free."""
    if device.type == "cuda":
        idle = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        free = torch.cuda.mem_get_info(device)[0] + idle
    else:
        free = psutil.virtual_memory().available
    # A batch's shape can change how products round, so small swings must not change its size.
    return 1 << (max(1, free // (2 * at_once)).bit_length() - 1)
