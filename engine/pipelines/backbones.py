"""Fetching language models from Hugging Face, or from a folder."""

from typing import Any

import torch

from engine.errors import EngineError, InputError
from engine.models.krlm.backbone import Backbone


def load_backbone(name: str, device: torch.device, precision: str | None) -> Backbone:
    """By default bf16 on a GPU, and float32 on a CPU, since most have no fast bf16."""
    try:
        from transformers import AutoModelForCausalLM, AutoTokenizer
        from transformers.utils import logging
    except ImportError:
        raise EngineError(
            "Language models are an extra; install it with `pip install '.[text]'`."
        ) from None
    logging.disable_progress_bar()
    dtype = (
        torch.bfloat16
        if (precision or ("fp32" if device.type == "cpu" else "bf16")) == "bf16"
        else torch.float32
    )

    def load(**options: Any) -> tuple[Any, Any]:
        model = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, use_safetensors=True, trust_remote_code=False, **options
        )
        return model, AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)

    try:
        try:
            model, tokenizer = load(local_files_only=True)  # once it is here, nothing is sent out
        except (OSError, ValueError):
            model, tokenizer = load()
    except (OSError, ValueError) as error:
        raise EngineError(
            f"Cannot load the language model {name!r}; check its name and the network."
        ) from error
    if not hasattr(model.get_decoder(), "layers") or not hasattr(
        model.get_decoder().layers[0], "self_attn"
    ):
        raise InputError(
            f"{name!r} is not a Llama, Mistral or Qwen style model; choose one that is."
        )
    return Backbone(model, tokenizer).to(device)
