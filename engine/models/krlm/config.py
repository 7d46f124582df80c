"""The shape of a KRLM, and of its loss."""

from dataclasses import dataclass
from typing import Any, Literal

from engine.models.encoder.config import PRESETS as ENCODERS
from engine.models.encoder.config import EncoderConfig


@dataclass(frozen=True)
class KrlmConfig:
    backbone: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    encoder: EncoderConfig = ENCODERS["default"]
    instruction: Literal["compact", "full"] = "compact"
    pooling: Literal["paa", "attention", "mean"] = "paa"
    memory: int = 50  # K of eq. 6; with 0, LoRA adapts the backbone instead
    memory_every: int = 4  # layers

    knowledge_encoder: bool = True
    knowledge_decoder: bool = True
    transformer: bool = True  # without it, only the backbone's embedding table is read
    text: bool = True  # without it, there is no language model at all
    reads_candidates: bool = True

    loss: Literal["softmax", "binary"] = "softmax"
    kl_weight: float = 0.1  # lambda of eq. 10
    teaches_encoder: bool = True  # the second half of eq. 10


PRESETS = {
    "default": KrlmConfig(),
    "paper": KrlmConfig(
        backbone="meta-llama/Llama-2-7b-chat-hf",
        encoder=ENCODERS["ultra"],
        instruction="full",
        reads_candidates=False,
        loss="binary",
        kl_weight=0.5,
    ),
}

ABLATIONS: dict[str, dict[str, Any]] = {
    # Table 2: -KEn, -KMe, -KDe, Atten, Mean, -KD, -KL and -KD-KL.
    "no-encoder": {"knowledge_encoder": False, "knowledge_decoder": False, "memory": 0},
    "no-memory": {"memory": 0},
    "no-decoder": {"knowledge_decoder": False},
    "attention-pooling": {"pooling": "attention"},
    "mean-pooling": {"pooling": "mean"},
    "no-kd": {"teaches_encoder": False},
    "no-kl": {"kl_weight": 0.0},
    "no-kd-kl": {"teaches_encoder": False, "kl_weight": 0.0},
    # Controls that say what the language model adds.
    "no-candidate-text": {"reads_candidates": False},
    "no-transformer": {"transformer": False},
    "no-language-model": {"text": False, "transformer": False, "reads_candidates": False},
}
