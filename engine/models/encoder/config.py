"""The shape of a knowledge encoder."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EncoderConfig:
    width: int = 32
    layers: int = 6
    relation_width: int = 64
    relation_layers: int = 2
    # False is the paper's encoder, which starts from nothing but the query. True adds what can be
    # counted in any graph, and so needs far less training; docs/encoder.md lists the differences.
    counted: bool = True


PRESETS = {
    "default": EncoderConfig(),
    "ultra": EncoderConfig(width=64, layers=6, relation_width=64, relation_layers=6, counted=False),
}
