"""Review decisions as CSV or Parquet."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from engine.errors import InputError
from engine.files.exports import check_output, revived, write_table
from engine.files.property_graph import check_name
from engine.files.tables import Layout, read_table
from engine.files.text import at_line, suffix_of
from engine.results import Decision

_FORMAT = "1"
_COLUMNS = [
    "head",
    "relation",
    "tail",
    "decision",
    "acceptedas",
    "by",
    "at",
    "note",
    "probability",
    "format",
]


def write_decisions(path: Path, decisions: Sequence[Decision]) -> None:
    check_output(path)
    rows = [asdict(one) | {"at": one.at.isoformat(), "format": _FORMAT} for one in decisions]
    names = [*(field.name for field in fields(Decision)), "format"]
    schema = pa.schema(
        (name, pa.float64() if name == "probability" else pa.string()) for name in names
    )
    write_table(path, pa.Table.from_pylist(rows, schema))


def read_decisions(path: Path, by: str, now: datetime) -> list[Decision]:
    """Only head, relation, tail and decision are needed. The ids are left empty."""
    decisions = []
    for line, cells in read_table(path, Layout(_COLUMNS, required=4)):
        texts = cells if suffix_of(path) == ".parquet" else map(revived, cells)
        head, relation, tail, verdict, accepted_as, who, when, note, probability, version = texts
        try:
            if version not in ("", _FORMAT):
                raise ValueError(f"format {version} is newer than this engine")
            if verdict.lower() not in ("accepted", "rejected"):
                raise ValueError(f"{verdict!r} is neither accepted nor rejected")
            as_type = check_name(accepted_as or relation) if verdict.lower() == "accepted" else None
            if as_type == "PREDICTED":
                raise ValueError("the type PREDICTED is kept for candidates")
            at, chance = _moment(when) if when else now, _probability(probability)
        except ValueError as error:
            raise at_line(f"{error}; fix that row.", path, line) from None
        except InputError as error:
            raise at_line(error, path, line) from None
        decisions.append(
            Decision(
                "", head, relation, tail, chance, verdict.lower(), as_type, who or by, at, note
            )
        )
    return decisions


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a time like 2026-03-14T10:00") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _probability(text: str) -> float:
    with suppress(ValueError):
        if 0 <= (probability := float(text.replace(",", ".") or 0)) <= 1:
            return probability
    raise ValueError(f"{text[:40]!r} is not a probability from 0 to 1")
