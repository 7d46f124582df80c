"""Paths and identifiers as people read them."""

import re
from collections.abc import Iterable

from engine.graph.adjacency import forward, relation_of


def path_text(start: str, steps: Iterable[tuple[int, str, str]]) -> str:
    """`Ada -[KNOWS]-> Bo <-[KNOWS]- Cy`. A step is a direction, its label, and the node reached."""
    return start + "".join(
        f" -[{label}]-> {node}" if way == forward(relation_of(way)) else f" <-[{label}]- {node}"
        for way, label, node in steps
    )


def glossed(relation: str, name: str) -> str:
    """`P106 (occupation)`, but just `ACTED_IN`, whose name would add nothing."""
    said = all(word in words_of(relation) for word in words_of(name).split())
    return relation if said else f"{relation} ({name})"


def words_of(identifier: str) -> str:
    """`ACTED_IN` and `actedIn` as `acted in`."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]", " ", identifier).lower().split())
