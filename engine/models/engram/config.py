"""The shape of an ENGRAM model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class EngramConfig:
    backbone: str = "sentence-transformers/all-MiniLM-L6-v2"
    prefix: int = 4  # k in eq. 3: trained vectors a layer
    width: int = 200  # of the TransE vectors
    demonstrations: int = 3  # of a node's own edges in its prompt
    brief: bool = True  # those give no description, and do not repeat the node
    distant: bool = True  # eqs. 7 to 9
    # Neighbours are translated by their edge's relation, weighed for the query, and are candidates
    # themselves. Without it, eqs. 6 to 10 are as the paper has them.
    relational: bool = True
    loss: Literal["softmax", "hinge"] = "softmax"
    # Of the graph that it was trained on:
    relations: Sequence[str] = ()
    nodes: int = 0


PRESETS = {
    "default": EngramConfig(),
    "paper": EngramConfig("FacebookAI/roberta-base", brief=False, relational=False, loss="hinge"),
}

# Table 3, then our departures undone one at a time.
ABLATIONS: dict[str, dict[str, Any]] = {
    "no-prompt": {"demonstrations": 0},
    "no-tuning": {"prefix": 0},
    "no-distant": {"distant": False},
    "plain-aggregation": {"relational": False},
    "hinge": {"loss": "hinge"},
}
