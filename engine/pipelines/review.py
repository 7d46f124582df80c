"""People's decisions about candidates: making, reverting, exporting and importing them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.files.property_graph import check_name
from engine.graph.snapshot import Snapshot
from engine.pipelines.context import anchors_of
from engine.pipelines.decisions import ends_of
from engine.pipelines.workspace import Workspace
from engine.results import Decision, Undecided
from engine.store import edits
from engine.store.differences import candidate_id
from engine.store.identity import KEYED
from engine.store.statements import PREDICTED, statement


def undecided(space: Workspace, node: str | None, **filters: Any) -> list[Undecided]:
    if node is not None:
        snapshot = space.snapshot()
        filters["node"] = int(anchors_of(snapshot).ids[snapshot.nodes.find(node)])
    query = statement("review/undecided" if node is None else "review/undecided_at")
    return _named(space, space.context.database.read(query, graph=space.graph, **filters))


def decide(
    space: Workspace,
    ids: Sequence[str],
    *,
    accept: bool,
    as_type: str | None,
    by: str,
    note: str,
    now: datetime,
) -> list[Decision]:
    """All or none. Repeating a decision changes nothing."""
    if as_type is not None and check_name(as_type) == PREDICTED:
        raise InputError(f"{PREDICTED} is kept for candidates; accept it as another type.")
    verdict, earlier = (
        "accepted" if accept else "rejected",
        {one.id: one for one in space.decided()},
    )
    rows = space.context.database.read(statement("review/by_id"), ids=list(ids), graph=space.graph)
    found = {one.id: one for one in _named(space, rows)}
    decisions = {}
    for one in ids:
        if one in earlier and earlier[one].decision != verdict:
            raise InputError(
                f"Candidate {one} is already {earlier[one].decision}; "
                "`engine review revert` it first."
            )
        if one not in earlier and one not in found:
            raise InputError(
                f"Graph {space.graph!r} has no candidate {one!r}; `engine review list` shows them."
            )
        if one not in earlier:
            fact = found[one]
            accepted_as = (as_type or fact.relation) if accept else None
            decisions[one] = Decision(
                one,
                fact.head,
                fact.relation,
                fact.tail,
                fact.probability,
                verdict,
                accepted_as,
                by,
                now,
                note,
            )
    _apply(space, list(decisions.values()), {row["id"]: row["properties"] for row in rows})
    return [(earlier | decisions)[one] for one in dict.fromkeys(ids)]


def revert(space: Workspace, ids: Sequence[str]) -> list[Decision]:
    """Removes the facts that were accepted. Candidates that were decided here come back."""
    known = {one.id: one for one in space.decided()}
    for one in set(ids) - known.keys():
        raise InputError(
            f"There is no decision on {one!r}; `engine review list --decided` shows them."
        )
    decisions = [known[one] for one in dict.fromkeys(ids)]
    snapshot, database = space.snapshot(), space.context.database
    anchors, ends, edges = (
        anchors_of(snapshot),
        ends_of(snapshot, decisions),
        space.decisions.candidates(ids),
    )
    present = np.flatnonzero((ends >= 0).all(axis=1)).tolist()
    if accepted := [row for row in present if decisions[row].accepted_as]:
        space.reporter.note(f"Removing accepted facts from {database.description}.")
        edits.withdraw(database, anchors, ends[accepted], [decisions[row] for row in accepted])
    space.decisions.replace(list(ids), [])
    back = [row for row in present if decisions[row].id in edges]
    edits.restore(database, anchors, ends[back], [edges[decisions[row].id] for row in back])
    return decisions


def adopt(space: Workspace, decisions: Sequence[Decision]) -> list[Decision]:
    """Decisions from a file, for another server or after a reload. All or none."""
    snapshot, earlier = space.snapshot(), {one.id: one.decision for one in space.decided()}
    renamed = {one.id: one for one in (_identified(space.graph, one) for one in decisions)}
    stable = snapshot.nodes.numbers("fingerprint") == KEYED
    for one, ends in zip(renamed.values(), ends_of(snapshot, list(renamed.values())), strict=True):
        if earlier.get(one.id, one.decision) != one.decision:
            raise InputError(
                f"Candidate {one.id} is {earlier[one.id]} here but not in the file; "
                "revert it first."
            )
        if one.accepted_as and not ((ends >= 0) & stable[ends]).all():
            raise InputError(
                f"{one.head!r} and {one.tail!r} are not both stable keys in this graph; "
                "load those nodes or drop that row."
            )
    _apply(space, list(renamed.values()))
    return list(renamed.values())


def rekey(space: Workspace, decisions: Sequence[Decision], old: Snapshot, new: Snapshot) -> None:
    """Keeps decisions with their nodes when the user chooses other keys."""
    before = ends_of(old, decisions)
    after = np.where(before >= 0, anchors_of(new).nodes_at(anchors_of(old).ids[before]), -1)
    moved = {
        one.id: _identified(
            space.graph, replace(one, head=new.nodes.key(head), tail=new.nodes.key(tail))
        )
        for one, (head, tail) in zip(decisions, after.tolist(), strict=True)
        if min(head, tail) >= 0
    }
    space.decisions.replace(list(moved), list(moved.values()))


def _apply(
    space: Workspace, decisions: Sequence[Decision], candidates: Mapping[str, Any] = {}
) -> None:
    """Ordered so that a crash between the database and the ledger loses no decision's effect."""
    database = space.context.database
    space.reporter.note(f"Writing decisions to {database.description}.")
    if accepted := [one for one in decisions if one.accepted_as]:
        snapshot = space.snapshot(refresh=False)
        edits.accept(
            database, anchors_of(snapshot), space.graph, ends_of(snapshot, accepted), accepted
        )
    space.decisions.replace([], decisions, candidates)
    edits.remove_candidates(
        database, space.graph, [one.id for one in decisions if not one.accepted_as]
    )


def _named(space: Workspace, rows: Sequence[Any]) -> list[Undecided]:
    """Leaves out candidates that now end outside the graph's selection."""
    if not rows:
        return []
    snapshot = space.snapshot()
    nodes, ends = (
        snapshot.nodes,
        anchors_of(snapshot).nodes_at(np.array([[row["head"], row["tail"]] for row in rows])),
    )
    return [
        Undecided(
            row["id"],
            nodes.key(head),
            nodes.name(head),
            row["relation"],
            nodes.key(tail),
            nodes.name(tail),
            row["probability"],
        )
        for row, (head, tail) in zip(rows, ends.tolist(), strict=True)
        if min(head, tail) >= 0
    ]


def _identified(graph: str, decision: Decision) -> Decision:
    return replace(
        decision, id=candidate_id(graph, decision.head, decision.relation, decision.tail)
    )
