"""Triple tables and their names files."""

from functools import cache
from pathlib import Path

from engine.errors import InputError
from engine.files.property_graph import Identity, PropertyGraph, at_line
from engine.files.tables import NAMES, TRIPLES, read_table

Names = dict[str, dict[str, str]]

LABEL, KEY = "Entity", "key"


def read_triples(path: Path, graph: PropertyGraph) -> None:
    @cache
    def node(key: str) -> int:
        return graph.node(Identity(LABEL, KEY, key))

    for line, (head, relation, tail) in read_table(path, TRIPLES):
        try:
            graph.connect(node(head), relation, node(tail))
        except InputError as error:
            raise at_line(error, path, line) from None


def read_names(path: Path) -> Names:
    """By id, the `name`, and the `description` if there is one."""
    return {
        key: {"name": name or key} | ({"description": description} if description else {})
        for _, (key, name, description) in read_table(path, NAMES)
    }
