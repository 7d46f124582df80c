"""Faster matrix products for frozen language models on a CPU."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn


class _OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or not input.is_cpu or input.dtype != torch.float32:
            return super().forward(input)
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


def use_onednn(model: nn.Module) -> None:
    """Torch gives float32 products to MKL, which runs at half of oneDNN's speed on AMD."""
    if torch.backends.mkldnn.is_available():
        for module in model.modules():
            if type(module) is nn.Linear:
                module.__class__ = _OneDnnLinear


def has_fast_bf16(device: torch.device) -> bool:
    if device.type == "cpu":
        return torch.cpu._is_avx512_bf16_supported()
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    """bf16 while training, where the device has it. Predictions stay in the model's own type."""
    wanted = torch.is_grad_enabled() and has_fast_bf16(device)
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted)
