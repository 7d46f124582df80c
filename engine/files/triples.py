"""Triple tables and their names files."""

import re
from collections.abc import Iterator
from pathlib import Path

from engine.errors import InputError
from engine.files.property_graph import Identity, PropertyGraph
from engine.files.rows import Row
from engine.files.tables import NAMES, TRIPLES, Table, read_table, word_of
from engine.files.text import at_line

Names = dict[str, dict[str, str]]

LABEL, KEY = "Entity", "key"

_KEY_HEADING = re.compile(r"(?i:id|name|title|[a-z_ ]+[_ ]id)|[A-Za-z]*[a-z](ID|Id)")
_NUMBER = re.compile(r"-?[\d.]+")


class Entities(dict[str, int]):
    """By key, the number of a node, which is added to the graph when first asked for."""

    def __init__(self, graph: PropertyGraph) -> None:
        self._graph = graph

    def __missing__(self, key: str) -> int:
        number = self[key] = self._graph.node(Identity(LABEL, KEY, key))
        return number


def read_triples(path: Path, graph: PropertyGraph) -> None:
    nodes = Entities(graph)
    for line, (head, relation, tail) in read_facts(path):
        try:
            graph.connect(nodes[head], relation, nodes[tail])
        except InputError as error:
            raise at_line(error, path, line) from None


def read_facts(path: Path) -> Iterator[Row]:
    """The rows of a triple table. Another kind of table is refused, even with three columns."""
    table = Table(path, TRIPLES)
    if not table.header and len(table.opening) > 1 and _heads_columns(table.opening):
        line, cells = table.opening[0]
        problem = (
            f"{', '.join(cells)[:80]!r} reads as the header of a table that is not one of triples; "
            "head the columns `head`, `relation` and `tail`, or use bulk-import headers such as "
            "`id:ID` for a table of records."
        )
        raise at_line(problem, path, line)
    return iter(table)


def _heads_columns(opening: list[Row]) -> bool:
    """Whether the first row has the words of a header, and no part in the rows below it."""
    first = opening[0][1]
    if len(first) < 2 or any(cells[1:2] == first[1:2] for _, cells in opening[1:]):
        return False
    familiar = TRIPLES.places([cell if len(cell) > 1 else "" for cell in first])
    below = [cells for _, cells in opening[1:]]
    over_numbers = first[1][:1].isalpha() and all(
        _NUMBER.fullmatch("".join(cells[1:2])) for cells in below
    )
    return bool(
        _KEY_HEADING.fullmatch(first[0])
        or (len(below) > 1 and over_numbers)
        or word_of(first[1]) in ("relation", "predicate", "relationship")
        or familiar.count(None) < 2
    )


def read_names(path: Path) -> Names:
    """By id, the `name`, and the `description` if there is one."""
    return {
        key: {"name": name or key} | ({"description": description} if description else {})
        for _, (key, name, description) in read_table(path, NAMES)
    }
