"""From files into Neo4j. Every file is read and checked before anything is written."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from engine.errors import InputError
from engine.files import rdf, triples
from engine.files.bulk_csv import BulkFile, read_bulk
from engine.files.cypher_script import Statement, read_script
from engine.files.plain_lists import read_plain_list
from engine.files.property_graph import Identity, PropertyGraph
from engine.files.text import suffix_of
from engine.pipelines.context import Context
from engine.pipelines.relation_names import add_relation_names
from engine.results import Loaded
from engine.store import loading

_UNREAD = ".json .jsonl .jsonld .xls .xlsx .ods .zip .xml .rdf .owl .graphml .gexf .nq .trig .dump"


@dataclass
class Cargo:
    graph: PropertyGraph = field(default_factory=PropertyGraph)
    script: list[Statement] = field(default_factory=list)
    # For nodes that an earlier load may have made.
    other_names: triples.Names = field(default_factory=dict)
    relation_names: triples.Names = field(default_factory=dict)


def read_files(paths: Sequence[Path], names: Path | None, relation_names: Path | None) -> Cargo:
    cargo, bulk = Cargo(), []
    for path in paths:
        suffix = suffix_of(path)
        if path.is_fifo() or path.is_char_device():  # a file is opened once to tell its kind
            raise InputError(f"{path} can be read only once; save it to a file and load that.")
        if suffix in _UNREAD.split():
            raise InputError(f"Cannot load a {suffix} file; save {path} as CSV or Turtle.")
        if suffix in (".cypher", ".cql", ".cyp"):
            cargo.script += read_script(path)
        elif suffix in rdf.FORMATS:
            continue
        elif suffix != ".parquet" and (file := BulkFile.recognise(path)):
            bulk.append(file)
        elif not read_plain_list(path, cargo.graph):
            triples.read_triples(path, cargo.graph)
    read_bulk(bulk, cargo.graph)
    rdf.read_rdf([path for path in paths if suffix_of(path) in rdf.FORMATS], cargo.graph)
    if not cargo.graph.nodes and not cargo.script and (paths or not (names or relation_names)):
        raise InputError("The files hold nothing to load; name one with triples, nodes or Cypher.")

    for key, text in (triples.read_names(names) if names else {}).items():
        node = cargo.graph.nodes.get(Identity(triples.LABEL, triples.KEY, key))
        if node is None:
            cargo.other_names[key] = text
        else:
            cargo.graph.describe(node, text)
    cargo.relation_names = triples.read_names(relation_names) if relation_names else {}
    return cargo


def load(context: Context, cargo: Cargo) -> Loaded:
    started, database, graph = time.perf_counter(), context.database, cargo.graph
    before = database.size()

    def grown() -> list[int]:
        """A script may delete, too."""
        return [max(0, now - then) for now, then in zip(database.size(), before, strict=True)]

    rows, properties = loading.distinct_edges(graph)
    with (
        loading.after_script(database, cargo.script),
        context.reporter.task("Loading", len(graph.nodes) + len(rows)) as advance,
    ):
        scripted = grown()
        if cargo.other_names and (before[0] or scripted[0]):
            loading.rename_nodes(database, cargo.other_names)
        ids = loading.merge_nodes(database, graph, advance)
        loading.create_edges(database, graph, ids, rows, properties, advance)
    if cargo.relation_names:
        add_relation_names(context.home, cargo.relation_names)

    new_nodes, new_edges = grown()
    nodes, edges = len(graph.nodes) + scripted[0], len(rows) + scripted[1]
    return Loaded(nodes, edges, new_nodes, new_edges, time.perf_counter() - started)
