"""The shape of an `auto` model."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.models.encoder.config import EncoderConfig


@dataclass(frozen=True)
class BlendConfig:
    hidden: int = 64
    relations: Sequence[str] = ()  # of the graph that it was fitted to
    # Only `engine train auto` gives it an encoder of its own, and vectors for the graph's nodes.
    encoder: EncoderConfig | None = None
    nodes: int = 0
    width: int = 192
