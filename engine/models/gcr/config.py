"""The shape of a path model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GcrConfig:
    backbone: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    rank: int = 8  # of LoRA
    adapted_share: float = 2 / 3  # of the layers, from the top: the others need no backward pass


PRESETS = {
    "default": GcrConfig(),
    "paper": GcrConfig("meta-llama/Llama-3.1-8B-Instruct", rank=64, adapted_share=1),
}
