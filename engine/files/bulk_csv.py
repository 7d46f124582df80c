"""CSV with the headers of `neo4j-admin import`, or Gremlin's `~id` and `~from`."""

import re
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from engine.errors import InputError
from engine.files.property_graph import Identity, Properties, PropertyGraph, at_line
from engine.files.tables import split_rows
from engine.files.text import opened

IMPORT_KEY = "import_id"  # holds an id whose column has no name
_DEFAULT_LABEL = "Node"
_COLUMN = re.compile(
    r"(?P<name>.*?)(?::(?P<kind>\w+)(?P<list>\[\])?(?:\((?P<space>[^)]*)\))?(?P<options>\{.*\})?)?",
    re.S,
)
_GREMLIN = {"~id": ":ID", "~label": ":LABEL", "~from": ":START_ID", "~to": ":END_ID"}
_ROLES = ("id", "label", "start_id", "end_id", "type", "ignore")


def _integer(text: str) -> int:
    if not -(2**63) <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)


def _zoned(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(("string", "char"), str),
    **dict.fromkeys(("int", "long", "short", "byte"), _integer),
    **dict.fromkeys(("float", "double"), float),
    **dict.fromkeys(("boolean", "bool"), lambda text: bool(["false", "true"].index(text.lower()))),
    **dict.fromkeys(("time", "localtime"), time.fromisoformat),
    "date": date.fromisoformat,
    "datetime": _zoned,
    "localdatetime": datetime.fromisoformat,
}


class _Column(NamedTuple):
    name: str
    kind: str
    is_list: bool
    space: str  # ids are unique only within one
    options: str

    def parse(self, text: str) -> Any:
        parse = _PARSERS[self.kind]
        try:
            return [parse(item) for item in text.split(";")] if self.is_list else parse(text)
        except ValueError:
            raise InputError(
                f"{text[:40]!r} in column {self.name} is not a valid {self.kind}; fix it."
            ) from None


class BulkFile(NamedTuple):
    path: Path
    separator: str
    header_line: int
    columns: list[_Column]

    @classmethod
    def recognise(cls, path: Path) -> "BulkFile | None":
        with opened(path) as file:
            opening = list(islice(file, 10))
        found = []
        for separator in ",;\t|":
            for line, cells in split_rows(path, opening, separator, strict=False):
                columns = [_column(cell) for cell in cells]
                kinds = {column.kind for column in columns}
                if "id" in kinds or {"start_id", "end_id"} <= kinds:
                    found.append(cls(path, separator, line, columns))
                if len(cells) > 1 and sum(map(bool, cells)) > 1:
                    break  # past any title
        return max(found, key=lambda file: len(file.columns), default=None)

    @property
    def holds_edges(self) -> bool:
        return any(column.kind == "start_id" for column in self.columns)

    def column(self, kind: str) -> _Column:
        return next(column for column in self.columns if column.kind == kind)

    def rows(self) -> Iterator[tuple[int, dict[str, str], Properties]]:
        """Line number, the cells with a role, and the properties."""
        for column in self.columns:
            if column.kind not in (*_PARSERS, *_ROLES):
                problem = (
                    f"column {column.name} has the unsupported type {column.kind}; "
                    "make it a string."
                )
                raise at_line(InputError(problem), self.path, self.header_line)
        if sum(column.kind == "id" for column in self.columns) > 1:
            raise InputError(f"{self.path} has several :ID columns; join them into one.")
        with opened(self.path) as file:
            for line, cells in split_rows(
                self.path, file, self.separator, width=min(2, len(self.columns))
            ):
                if line > self.header_line:
                    try:
                        yield line, *self._interpret(cells)
                    except InputError as error:
                        raise at_line(error, self.path, line) from None

    def _interpret(self, cells: list[str]) -> tuple[dict[str, str], Properties]:
        if not min(2, len(self.columns)) <= len(cells) <= len(self.columns):
            raise InputError(
                f"expected {len(self.columns)} cells but found {len(cells)}; check the quotes."
            )
        roles: dict[str, str] = {}
        properties = {}
        for column, cell in zip(self.columns, cells, strict=False):
            if cell and column.kind == "label":
                roles["label"] = f"{roles['label']};{cell}" if "label" in roles else cell
            elif cell and column.kind in _ROLES:
                roles[column.kind] = cell
            elif cell and column.name:
                properties[column.name] = column.parse(cell)
        return roles, properties


def _column(heading: str) -> _Column:
    parts = _COLUMN.fullmatch(_GREMLIN.get(heading.lower(), heading))
    assert parts  # the pattern accepts any text
    kind = (parts["kind"] or "string").lower()
    return _Column(
        parts["name"], kind, bool(parts["list"]), parts["space"] or "", parts["options"] or ""
    )


def read_bulk(files: Sequence[BulkFile], graph: PropertyGraph) -> None:
    """All files are read together, since relationships refer to the ids in the node files."""
    known: dict[tuple[str, str], int] = {}
    for file in sorted(files, key=lambda file: file.holds_edges):
        add = _add_edge if file.holds_edges else _add_node
        for line, roles, properties in file.rows():
            try:
                add(file, roles, properties, known, graph)
            except InputError as error:
                raise at_line(error, file.path, line) from None


def _add_node(
    file: BulkFile,
    roles: dict[str, str],
    properties: Properties,
    known: dict[tuple[str, str], int],
    graph: PropertyGraph,
) -> None:
    column = file.column("id")
    if "id" not in roles:
        raise InputError("the id is empty; fill it or drop the row.")
    options = dict(re.findall(r"([\w-]+)\s*:\s*['\"]?(\w+)", column.options))
    labels = [
        label for label in (*roles.get("label", "").split(";"), options.get("label")) if label
    ]
    numeric = options.get("id-type", "").lower() in ("int", "long", "integer")
    value = column._replace(kind="long").parse(roles["id"]) if numeric else roles["id"]
    node = graph.node(
        Identity(
            labels[0] if labels else column.space or _DEFAULT_LABEL,
            column.name or IMPORT_KEY,
            value,
        )
    )
    if known.setdefault((column.space, roles["id"]), node) != node:
        raise InputError(
            f"the id {roles['id']!r} belongs to another node; "
            "give each file an id space, as in :ID(Person)."
        )
    graph.describe(node, properties)
    for label in labels[1:]:
        graph.label(node, label)


def _add_edge(
    file: BulkFile,
    roles: dict[str, str],
    properties: Properties,
    known: dict[tuple[str, str], int],
    graph: PropertyGraph,
) -> None:
    ends = []
    for role in ("start_id", "end_id"):
        identifier = (file.column(role).space, roles.get(role, ""))
        if identifier not in known:
            raise InputError(
                f"no node has the id {identifier[1]!r}; load its node file in the same command."
            )
        ends.append(known[identifier])
    relation = roles.get("type") or roles.get("label")
    if not relation:
        raise InputError("the relationship has no type; add a :TYPE column.")
    graph.connect(ends[0], relation, ends[1], properties)
