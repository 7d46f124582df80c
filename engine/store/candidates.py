"""Reads and writes `PREDICTED` edges. Only the difference from what is there is written."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from engine.arrays import Floats, Ints, Mask, Triples, slices
from engine.errors import InputError
from engine.files.formats import check_format
from engine.progress import Advance
from engine.resources import MIGRATIONS
from engine.store.database import Database, Forbidden, Transaction, overlapped
from engine.store.identity import Anchors
from engine.store.statements import statement

FORMAT = 1
_ROWS_A_TRANSACTION = 10_000
_ROWS_A_PAGE = 50_000
_MANY = 200_000


@dataclass(frozen=True)
class Stamp:
    """What every edge that a run touches is marked with."""

    graph: str
    ledger: str
    run: str | None


class Rows(NamedTuple):
    """Candidates as parallel arrays. An end is a snapshot node, or -1 if it is outside it."""

    ids: Any  # of str
    heads: Ints
    relations: Any  # of str
    tails: Ints
    ranks: Ints
    scores: Floats
    probabilities: Floats
    models: Any  # of str

    def take(self, rows: Ints | slice) -> "Rows":
        return Rows._make(column[rows] for column in self)

    @classmethod
    def of(
        cls, graph: str, anchors: Anchors, relations: Sequence[str],
        facts: Triples, ranks: Ints, scores: Floats, probabilities: Floats, models: Any,
    ) -> "Rows":  # fmt: skip
        heads, names, tails = facts[:, 0], np.array(relations, object)[facts[:, 1]], facts[:, 2]
        keys = anchors.nodes.texts("key", heads), names, anchors.nodes.texts("key", tails)
        ids = np.array([candidate_id(graph, *fact) for fact in zip(*keys, strict=True)], object)
        return cls(ids, heads, names, tails, ranks, scores, probabilities, models)


class Existing(NamedTuple):
    rows: Rows
    edges: Ints  # Neo4j's ids
    current: Mask  # by this ledger


class Plan(NamedTuple):
    add: Rows
    change: Rows
    change_edges: Ints
    retire: Rows
    retire_edges: Ints
    unchanged: int


def candidate_id(graph: str, head: str, relation: str, tail: str) -> str:
    text = f"{graph}\0{len(head)}\0{head}{relation}\0{tail}"
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()


def check_ownership(database: Database, stamp: Stamp, *, take_over: bool) -> None:
    for ledger, version in database.read(statement("candidates/owners"), graph=stamp.graph):
        check_format(version, FORMAT, f"A PREDICTED edge of graph {stamp.graph!r}")
        if ledger != stamp.ledger and not take_over:
            raise InputError(
                f"Another ledger wrote the candidates of graph {stamp.graph!r} in "
                f"{database.description}; pass `--take-over` to replace them, "
                "or use another `--graph`."
            )


def read_existing(database: Database, anchors: Anchors, stamp: Stamp) -> Existing:
    def digest(page: Any) -> list[Any]:
        count = len(page["ids"])
        rows = Rows(
            np.array(page["ids"], object),
            anchors.nodes_at(page["heads"]),
            np.full(count, page["relation"], object),
            anchors.nodes_at(page["tails"]),
            np.array(page["ranks"], np.int64),
            np.array(page["scores"]),
            np.array(page["probabilities"]),
            np.full(count, page["model"], object),
        )
        current = page["ledger"] == stamp.ledger
        return [*rows, np.array(page["edges"], np.int64), np.full(count, current)]

    wanted = database.read(statement("candidates/count"))[0][0] // _ROWS_A_PAGE + 1
    pages = database.pages(
        statement("candidates/existing"), digest, graph=stamp.graph, pages=wanted
    )
    nothing = digest(defaultdict(list, relation="", model=""))  # gives the columns their types
    *rows, edges, current = map(np.concatenate, zip(nothing, *pages, strict=True))
    return Existing(Rows(*rows), edges, current)


def plan(wanted: Rows, existing: Existing, in_scope: Mask) -> Plan:
    """Existing candidates that are not wanted are retired, if they are `in_scope` of this run."""
    places = {identifier: place for place, identifier in enumerate(wanted.ids)}
    place = np.array([places.get(identifier, -1) for identifier in existing.rows.ids], np.int64)
    same_id = np.flatnonzero(place >= 0)
    old, new = existing.rows.take(same_id), wanted.take(place[same_id])
    # An edge that was copied, or moved by a merge of nodes, is replaced.
    in_place = same_id[
        (old.heads == new.heads) & (old.tails == new.tails) & (old.relations == new.relations)
    ]
    matched, first = np.unique(place[in_place], return_index=True)
    kept = in_place[first]

    old, new = existing.rows.take(kept), wanted.take(matched)
    same = existing.current[kept] & (old.ranks == new.ranks) & (old.scores == new.scores)
    same &= (old.probabilities == new.probabilities) & (old.models == new.models)
    retired = in_scope | (place >= 0)
    retired[kept] = False
    return Plan(
        wanted.take(np.setdiff1d(np.arange(len(wanted.ids)), matched, assume_unique=True)),
        new.take(np.flatnonzero(~same)),
        existing.edges[kept[~same]],
        existing.rows.take(np.flatnonzero(retired)),
        existing.edges[retired],
        int(same.sum()),
    )


@dataclass
class Tally:
    """Counts what is committed as it goes, so it is right even if the writing fails midway."""

    added: int = 0
    changed: int = 0
    retired: int = 0


def apply(
    database: Database,
    anchors: Anchors,
    changes: Plan,
    stamp: Stamp,
    tally: Tally,
    advance: Advance,
) -> None:
    """Each edge is whole at every moment, and planning again after a failure finishes the job."""

    def run(tx: Transaction, name: str, rows: Rows, **more: Any) -> int:
        values = {
            field: getattr(rows, field).tolist()
            for field in ("ids", "ranks", "scores", "probabilities", "models")
        }
        result = tx.run(
            statement(f"candidates/{name}"), values | more | asdict(stamp), format=FORMAT
        )
        return int(result.single(strict=True)["done"])

    # By head, so that two transactions seldom want the same node.
    additions = changes.add.take(np.argsort(anchors.ids[changes.add.heads], kind="stable"))

    def create(tx: Transaction, page: slice) -> int:
        rows = additions.take(page)
        rows = rows.take(
            np.flatnonzero(anchors.hold(tx, np.stack([rows.heads, rows.tails])).all(axis=0))
        )
        return run(tx, "create", rows, **_ends(anchors, rows))

    def change(tx: Transaction, page: slice) -> int:
        return run(
            tx, "change", changes.change.take(page), edges=changes.change_edges[page].tolist()
        )

    def retire(tx: Transaction, page: slice) -> int:
        return run(
            tx, "retire", changes.retire.take(page), edges=changes.retire_edges[page].tolist()
        )

    def write_all(work: Callable[[Transaction, slice], int], rows: Rows, counter: str) -> None:
        def write(page: slice) -> None:
            done = database.writing(lambda tx: work(tx, page))
            with counting:
                setattr(tally, counter, getattr(tally, counter) + done)
            advance(page.stop - page.start)

        list(overlapped(write, slices(len(rows.ids), _ROWS_A_TRANSACTION)))

    counting = threading.Lock()
    if len(additions.ids):
        _migrate_schema(database, len(additions.ids) + len(changes.change.ids) + changes.unchanged)
    write_all(retire, changes.retire, "retired")
    write_all(change, changes.change, "changed")
    write_all(create, additions, "added")


def still_missing(
    database: Database, anchors: Anchors, relations: Sequence[str], facts: Triples
) -> Mask:
    """Whether both nodes of each fact still exist, and the fact still does not."""

    def check(tx: Transaction, part: Triples) -> Mask:
        missing = anchors.hold(tx, part[:, 0]) & anchors.hold(tx, part[:, 2])
        heads, tails = anchors.ids[part[:, ::2]].T.tolist()
        names = [relations[relation] for relation in part[:, 1].tolist()]
        result = tx.run(
            statement("candidates/already_facts"), heads=heads, tails=tails, relations=names
        )
        missing[result.single(strict=True)["positions"]] = False
        return missing

    pages = slices(len(facts), _ROWS_A_TRANSACTION)
    checked = overlapped(lambda page: database.reading(lambda tx: check(tx, facts[page])), pages)
    return np.concatenate([np.empty(0, bool), *checked])


def _ends(anchors: Anchors, rows: Rows) -> dict[str, Any]:
    heads, tails = anchors.ids[rows.heads].tolist(), anchors.ids[rows.tails].tolist()
    return {"heads": heads, "tails": tails, "relations": rows.relations.tolist()}


def _migrate_schema(database: Database, candidates: int) -> None:
    """Steps can be repeated. None is needed for a right result, so a role may be denied them."""
    for step in sorted((MIGRATIONS / "neo4j").glob("*.cypher")):
        if "probability" in step.name and candidates < _MANY:
            continue
        with suppress(Forbidden):
            database.write(step.read_text(encoding="utf-8"))
