"""Tables of a few fixed columns, read as people really save them."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

from engine.files.rows import SEPARATORS, Row, parquet_rows, split_rows
from engine.files.text import at_line, opened, suffix_of

Places = list[int | None]  # where each column of a layout is in a file

_OPENING_LINES = 50
_TITLE_ROWS = 10
_REMARK = re.compile(r"#+( |$)|sep=.?$")  # the latter is how Excel is told the separator


def word_of(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


@dataclass(frozen=True)
class Layout:
    """The columns of a kind of table, each with the words that a header may use for it."""

    columns: Sequence[str]  # space-separated synonyms, the usual word first
    required: int  # the first few must be there
    blank: int = 0  # and all but the last so many of those must be filled

    def places(self, cells: Sequence[str]) -> Places:
        named = [word_of(cell) for cell in cells]
        places: Places = []
        for words in self.columns:
            spellings = (word + ending for word in words.split() for ending in ("", "id", "name"))
            found = (named.index(word) for word in spellings if word in named)
            places.append(next((place for place in found if place not in places), None))
        return places

    def is_header(self, cells: Sequence[str]) -> bool:
        return None not in self.places(cells)[: self.required]

    def misfit(self, cells: list[str]) -> str | None:
        names = [words.partition(" ")[0] for words in self.columns]
        if not self.required <= len(cells) <= len(names):
            remedy = "fix that row"
            if len(cells) == 1:
                remedy = "separate them by tabs or commas, or drop the row"
            return f"expected the columns {', '.join(names)} but found {len(cells)}; {remedy}."
        if not all(cells[: self.required - self.blank]):
            return f"the {names[cells.index('')]} is empty; fill it or drop the row."
        return None


TRIPLES = Layout(
    [
        "head subject source from start src h s",
        "relation predicate relationship type rel relationtype relationshiptype edge property r p",
        "tail object target to end dst destination t o",
    ],
    required=3,
)
NAMES = Layout(
    ["id key entity node relation", "name label title", "description desc text summary definition"],
    required=2,
    blank=1,
)
NODES = Layout(["node key name id head tail"], required=1)


class Table:
    """A file that has been read as far as its first rows."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self.path, self._layout = path, layout
        parquet = suffix_of(path) == ".parquet"
        self._rest = parquet_rows(path) if parquet else _text_rows(path, layout)
        opening = list(islice(self._rest, _OPENING_LINES))
        place = self._header_among(opening[:1] if parquet else opening[:_TITLE_ROWS])
        self.header = [] if place is None else opening[place][1]
        if place is None:
            self.titles = [] if parquet else _titles(opening, layout)
            self.opening = opening[1 if parquet else len(self.titles) :]
        else:
            self.titles, self.opening = [], opening[place + 1 :]

    def _header_among(self, rows: list[Row]) -> int | None:
        data: int | None = None  # the line of the first row that could be data
        for place, (line, cells) in enumerate(rows):
            if self._layout.is_header(cells):
                if data is None:
                    return place
                if min(map(len, filter(None, cells))) > 1:  # `s p o` may well be a fact
                    if rows[place - 1][0] < line - 1:
                        return place  # an empty row sets the titles apart
                    if self._layout.required > 2:
                        problem = f"this reads as a header, but line {data} as data; remove one."
                        raise at_line(problem, self.path, line)
            filled = sum(map(bool, cells))
            if data is None and filled >= self._layout.required and not _REMARK.match(cells[0]):
                data = line
        return None

    def raw_rows(self) -> Iterator[Row]:
        """Those below the header or the titles, with the cells that they have."""
        for line, cells in self.titles:  # said aloud, since it might be a damaged row
            logging.getLogger("engine").warning(
                "%s, line %d: skipped %.60r as a title.", self.path, line, cells[0]
            )
        rows = chain(self.opening, self._rest)
        # Files that were joined repeat their header.
        return (row for row in rows if row[1] != self.header) if self.header else rows

    def rows(self) -> Iterator[tuple[int, list[str], str | None]]:
        """Each row's line, its cells in the layout's order, and what is wrong with it."""
        layout, width = self._layout, len(self._layout.columns)
        places = layout.places(self.header) if self.header else None
        in_order = not places or (len(self.header) == width and places == list(range(width)))
        for line, cells in self.raw_rows():
            if in_order and len(cells) == width and "" not in cells:
                yield line, cells, None
            elif problem := self.overflow(cells):
                yield line, cells, problem
            else:
                if places:
                    cells = [cells[i] if i is not None and i < len(cells) else "" for i in places]
                misfit = layout.misfit(cells)
                yield line, cells if misfit else cells + [""] * (width - len(cells)), misfit

    def overflow(self, cells: list[str]) -> str | None:
        if 0 < len(self.header) < len(cells):
            return (
                f"found {len(cells)} cells under a header of {len(self.header)}; check the quotes."
            )
        return None

    def __iter__(self) -> Iterator[Row]:
        """Each row with exactly the layout's columns. The first that does not fit is an error."""
        for line, cells, problem in self.rows():
            if problem:
                raise at_line(problem, self.path, line)
            yield line, cells


def read_table(path: Path, layout: Layout) -> Iterator[Row]:
    return iter(Table(path, layout))


def _titles(opening: list[Row], layout: Layout) -> list[Row]:
    """The rows above a table with no header that are prose, and not damaged data."""
    for count, (line, cells) in enumerate(opening[:_TITLE_ROWS]):
        filled, below = sum(map(bool, cells)), opening[count + 1 :]
        remark, apart = _REMARK.match(cells[0]), below and below[0][0] > line + 1
        prose = (apart or (filled == 1 and " " in cells[0])) and cells[0]
        # A row that lost a cell or its separators still names a relation, or asks for an end.
        telling = {"?", *(row[1] for _, row in below if len(row) > 1)}
        damaged = not telling.isdisjoint([*cells, *re.split(r"[\s,;|]+", cells[0])])
        short = filled < layout.required
        if not ((remark and (short or filled == 1)) or (short and prose and not damaged)):
            return opening[:count]
    return []


def _text_rows(path: Path, layout: Layout) -> Iterator[Row]:
    with opened(path) as file:
        opening = list(islice(file, _OPENING_LINES))
        separator = max(SEPARATORS, key=partial(_fit, path, opening, layout))
        yield from split_rows(path, chain(opening, file), separator, width=layout.required)


def _fit(path: Path, lines: list[str], layout: Layout, separator: str) -> tuple[int, ...]:
    """How well a separator splits a file's first lines."""
    split = split_rows(path, lines, separator, trial=True, width=layout.required)
    rows = [cells for _, cells in split]
    header = any(
        layout.is_header(cells) and (len(cells) > 1 or set(cells[0]).isdisjoint(SEPARATORS))
        for cells in rows[:_TITLE_ROWS]
    )
    fitting = sum(not layout.misfit(cells) for cells in rows)
    if not fitting:  # the one that splits the most gives the most useful message
        return header, 0, sum(map(len, rows))
    # Text seldom holds a tab, and follows its commas with a space.
    bare = sum(line.count(separator) - line.count(f"{separator} ") for line in lines)
    return header, fitting, separator == "\t", bare
