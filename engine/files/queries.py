"""Files of queries: rows of head, relation and tail, with `?` for the end to predict."""

from pathlib import Path

from engine.errors import InputError
from engine.files.tables import TRIPLES, Layout, Table
from engine.files.text import MAX_BATCH
from engine.options import Query
from engine.results import Failed

_QUERIES = Layout(TRIPLES.columns, required=2)


def read_queries(path: Path) -> list[Query | Failed]:
    """A row that is no query keeps its place, as a failure."""
    rows: list[Query | Failed] = []
    for line, cells, problem in Table(path, _QUERIES).rows():
        if len(rows) == MAX_BATCH:
            raise InputError(f"{path} holds over {MAX_BATCH:,} queries; split it.")
        if problem:
            rows.append(Failed(cells, f"{path}, line {line}: {problem}"))
        else:
            rows.append(Query(cells[0], cells[1], cells[2] or None))
    if not rows:
        raise InputError(f"{path} holds no queries; write rows of head, relation and `?`.")
    return rows
