"""Small fixed tables, read as people really save them.

Every cell stays text: `007`, `NA` and `1e5` are ids like any other.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from engine.errors import InputError
from engine.files.text import opened, suffix_of

Row = tuple[int, list[str]]  # line number, cells

_SEPARATORS = "\t,;|"
_OPENING_LINES = 50
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
csv.field_size_limit(1 << 24)


@dataclass(frozen=True)
class Layout:
    """The columns of a kind of table, each with the words that a header may use for it."""

    columns: Sequence[str]  # space-separated synonyms, the usual word first
    required: int  # the first few must be there
    blank: int = 0  # and all but the last so many of those must be filled

    def describe(self) -> str:
        return ", ".join(words.split()[0] for words in self.columns)

    def header(self, cells: Sequence[str]) -> list[int | None] | None:
        """Where each column is, if these cells are a header."""
        named = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
        places: list[int | None] = []
        for words in self.columns:
            spellings = (word + ending for word in words.split() for ending in ("", "id", "name"))
            found = (named.index(word) for word in spellings if word in named)
            places.append(next((place for place in found if place not in places), None))
        # One familiar word might be data. All the required columns, or nothing else, is a header.
        alone = self.required > 1 or all(i in places for i, word in enumerate(named) if word)
        return places if None not in places[: self.required] and alone else None


TRIPLES = Layout(
    [
        "head subject source from start src h s",
        "relation predicate relationship type rel relationtype relationshiptype edge property r p",
        "tail object target to end dst destination t o",
    ],
    required=3,
)
NAMES = Layout(
    ["id key entity node relation", "name label title", "description desc text"], 2, blank=1
)
NODES = Layout(["node key name id head tail"], required=1)


def read_table(path: Path, layout: Layout) -> Iterator[Row]:
    """Each row with exactly the layout's columns. The first row that does not fit is an error."""
    for line, cells in read_rows(path, layout):
        if problem := misfit(cells, layout):
            raise InputError(f"{path}, line {line}: {problem}")
        yield line, cells + [""] * (len(layout.columns) - len(cells))


def misfit(cells: list[str], layout: Layout) -> str | None:
    if not layout.required <= len(cells) <= len(layout.columns):
        return f"expected the columns {layout.describe()} but found {len(cells)}; fix that row."
    if not all(cells[: layout.required - layout.blank]):
        return (
            f"the {layout.columns[cells.index('')].split()[0]} is empty; fill it or drop the row."
        )
    return None


def read_rows(path: Path, layout: Layout) -> Iterator[Row]:
    """The rows below any header, in the layout's column order, however many cells they have."""
    rows = _parquet_rows(path) if suffix_of(path) == ".parquet" else _text_rows(path, layout)
    opening = list(islice(rows, 10))
    for position, (_, cells) in enumerate(opening):
        if places := layout.header(cells):
            for line, row in chain(opening[position + 1 :], rows):
                if len(row) > len(cells):
                    yield line, row
                else:
                    yield line, [row[i] if i is not None and i < len(row) else "" for i in places]
            return
        if sum(map(bool, cells)) >= layout.required:
            break  # data, not a title
    if suffix_of(path) == ".parquet":
        del opening[0]  # its column names are never data
    yield from chain(opening, rows)


def _text_rows(path: Path, layout: Layout) -> Iterator[Row]:
    with opened(path) as file:
        opening = list(islice(file, _OPENING_LINES))

        def fit(separator: str) -> tuple[int, int, int]:
            rows = [
                cells
                for _, cells in split_rows(
                    path, opening, separator, strict=False, width=layout.required
                )
            ]
            headers = sum(len(cells) > 1 and bool(layout.header(cells)) for cells in rows[:10])
            fitting = sum(not misfit(cells, layout) for cells in rows)
            # Where none fits, the one that splits the most gives the most useful message.
            return headers, fitting, 0 if fitting else sum(map(len, rows))

        separator = max(_SEPARATORS, key=fit)
        yield from split_rows(path, chain(opening, file), separator, width=layout.required)


def split_rows(
    path: Path, lines: Iterable[str], separator: str, *, strict: bool = True, width: int = 2
) -> Iterator[Row]:
    """Rows that are not empty, with cells stripped, and empty ones at the end cut to `width`."""
    tabs = separator == "\t"
    reader = csv.reader(
        lines,
        delimiter=separator,
        quotechar=None if tabs else '"',
        skipinitialspace=True,
        strict=strict,
    )
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if tabs and any(cell[:1] == '"' for cell in cells):
                cells = _unquoted(cells)
            while len(cells) > width and not cells[-1]:
                cells.pop()
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}; check the quotes.") from None


def _unquoted(cells: list[str]) -> list[str]:
    """In TSV a quote is text, unless it has the marks of a spreadsheet's quoting."""
    matches = [_QUOTED.fullmatch(cell) for cell in cells]
    all_quoted = all(match or not cell for cell, match in zip(cells, matches, strict=True))
    return [
        match[1].replace('""', '"')
        if match and (all_quoted or '"' in match[1] or "," in match[1])
        else cell
        for cell, match in zip(cells, matches, strict=True)
    ]


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with opened(path, binary=True) as file:
        try:
            table = ParquetFile(file)
            names = [name for name in table.schema_arrow.names if not name.startswith("__index")]
            yield 0, names
            batches = table.iter_batches(columns=names)
            columns = (
                [c.cast(pa.string()).fill_null("").to_pylist() for c in b.columns] for b in batches
            )
            rows = chain.from_iterable(zip(*batch, strict=True) for batch in columns)
            yield from enumerate(map(list, rows), 1)
        except pa.ArrowException as error:
            raise InputError(
                f"{path} is not a Parquet table of text ({error}); check the file."
            ) from None
