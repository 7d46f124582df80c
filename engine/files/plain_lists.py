"""Lists of nodes (`Id,Label`) and of edges (`Source,Target`), as Gephi writes them.

They give the nodes of a triple table. Other columns become properties.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from engine.errors import InputError
from engine.files.property_graph import Properties, PropertyGraph
from engine.files.tables import TRIPLES, Layout, Table, word_of
from engine.files.text import at_line
from engine.files.triples import KEY, Entities

UNTYPED = "RELATED_TO"

_NODES = Layout(["id", "name label"], required=2, blank=1)
_EDGES = Layout(
    ["source from src", "target to dst", "relation relationship label kind interaction", "type"],
    required=2,
)
_DIRECTIONS = ("directed", "undirected", "mixed")  # what Gephi means by `Type`


def read_plain_list(path: Path, graph: PropertyGraph) -> bool:
    """False, with nothing read, if the file is neither kind of list."""
    nodes = Entities(graph)

    def add_edge(cells: list[str], properties: Properties) -> None:
        source, target, relation, kind = cells
        relation = relation or ("" if kind.lower() in _DIRECTIONS else kind) or UNTYPED
        graph.connect(nodes[source], relation, nodes[target], properties)

    def add_node(cells: list[str], properties: Properties) -> None:
        key, name = cells
        if KEY in properties:
            raise InputError(f"the property `{KEY}` holds the id; rename that column.")
        if name and graph.properties.get(nodes[key], {}).get("name", name) != name:
            raise InputError(f"the id {key!r} already has another name; make the ids distinct.")
        graph.describe(nodes[key], properties | ({"name": name} if name else {}))

    if (table := _headed(path, _EDGES)) and _lists_edges(table):
        _read(table, _EDGES, add_edge)
        if UNTYPED in graph.edges:
            logging.getLogger("engine").warning(
                "%s: edges with no `relation` or `label` get the type %s.", path, UNTYPED
            )
        return True
    # With columns for both ends, an `id` and a `label` are those of an edge.
    if (table := _headed(path, _NODES)) and None in TRIPLES.places(table.header)[::2]:
        _read(table, _NODES, add_node)
        return True
    return False


def _headed(path: Path, layout: Layout) -> Table | None:
    try:
        table = Table(path, layout)
    except InputError:  # another layout may choose another separator, and else says what is wrong
        return None
    # `id name x` is a fact, not a header, if `name` is the relation of others.
    second = [cells[1:2] for _, cells in table.opening if cells != table.header]
    return table if table.header and table.header[1:2] not in second else None


def _lists_edges(table: Table) -> bool:
    source, target, _, kind = _EDGES.places(table.header)
    if not TRIPLES.is_header(table.header):
        return abs((source or 0) - (target or 0)) == 1  # else the relation may stand between them
    return kind is not None and any(
        "".join(cells[kind : kind + 1]).lower() in _DIRECTIONS for _, cells in table.opening
    )


def _read(table: Table, layout: Layout, add: Callable[[list[str], Properties], None]) -> None:
    places, width = layout.places(table.header), len(table.header)
    others = {
        place: word_of(heading) if word_of(heading) in ("weight", "description") else heading
        for place, heading in enumerate(table.header)
        # An edge's id is a row number, which would keep a second load from finding the edge.
        if place not in places and word_of(heading) not in ("", "id")
    }
    for line, cells in table.raw_rows():
        cells += [""] * (width - len(cells))
        own = ["" if place is None else cells[place] for place in places]
        properties: Properties = {name: cells[i] for i, name in others.items() if cells[i]}
        with suppress(KeyError, ValueError):
            properties["weight"] = float(properties["weight"])
        try:
            if problem := table.overflow(cells) or layout.misfit(own):
                raise InputError(problem)
            add(own, properties)
        except InputError as error:
            raise at_line(error, table.path, line) from None
