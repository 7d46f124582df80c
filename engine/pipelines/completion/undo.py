"""A run's journal of what it overwrites, and putting that back."""

import json
import zlib
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.files.formats import check_format
from engine.graph.nodes import Nodes
from engine.pipelines.context import anchors_of
from engine.pipelines.workspace import Workspace
from engine.results import Undone
from engine.store import edits
from engine.store.database import Database
from engine.store.differences import Plan

_FORMAT = 1


def journal(database: Database, nodes: Nodes, plan: Plan) -> bytes:
    """Made before the first write, so that a run can be undone however far it got."""
    fingerprints = nodes.numbers("fingerprint")
    ends = np.column_stack([plan.retire.heads, plan.retire.tails]).tolist()
    retired = [
        {
            "ends": [[nodes.key(node), int(fingerprints[node])] for node in pair],
            "properties": properties,
        }
        for pair, properties in zip(
            ends, edits.read_whole(database, plan.retire.ids, plan.retire_edges), strict=True
        )
        if properties and min(pair) >= 0  # else it has an end that the graph no longer selects
    ]
    changed = list(filter(None, edits.read_whole(database, plan.change.ids, plan.change_edges)))
    content = {
        "format": _FORMAT,
        "added": plan.add.ids.tolist(),
        "changed": changed,
        "retired": retired,
    }
    return zlib.compress(json.dumps(content).encode(), 1)


def undo(space: Workspace, run_id: str) -> Undone:
    """Leaves alone what later runs have changed, and brings back nothing decided or now a fact."""
    run, journals = space.runs.get(run_id), space.runs.journals(run_id)
    if run.graph != space.graph:
        raise InputError(f"Run {run_id} is of another graph; add `--graph {run.graph}`.")
    if run.status == "queued" or space.runs.is_busy(run.graph):
        raise InputError(
            "A run of this graph is under way; wait for it, or cancel it, and then undo."
        )
    if run.undone:
        raise InputError(f"Run {run_id} is already undone; `engine complete` makes a new one.")
    if not journals and (run.written or run.retired):
        raise InputError(
            f"Run {run_id} wrote a file or is too old to undo; "
            "`engine purge` removes all candidates."
        )

    database, scope = space.context.database, {"run": run_id, "graph": run.graph}
    space.reporter.note(f"Undoing run {run_id} in {database.description}.")
    removed = reverted = restored = 0
    for content in journals:
        entry = json.loads(zlib.decompress(content))
        check_format(entry["format"], _FORMAT, f"The journal of run {run_id}")
        removed += edits.write_in_pages(
            database, "candidates/undo_additions", "ids", entry["added"], **scope
        )
        reverted += edits.write_in_pages(
            database, "candidates/undo_changes", "rows", entry["changed"], **scope
        )
        restored += _restore(space, entry["retired"]) if entry["retired"] else 0
    space.runs.mark_undone(run_id)
    return Undone(run_id, removed, reverted, restored)


def _restore(space: Workspace, retired: list[dict[str, Any]]) -> int:
    snapshot, decided = space.snapshot(), {decision.id for decision in space.decided()}
    rows = list(
        {
            row["properties"]["id"]: row
            for row in retired
            if row["properties"]["id"] not in decided
        }.values()
    )
    ends = snapshot.nodes.locate([key for row in rows for key, _ in row["ends"]])
    fingerprints = np.array(
        [fingerprint for row in rows for _, fingerprint in row["ends"]], np.int64
    )
    same = (
        ((ends >= 0) & (snapshot.nodes.numbers("fingerprint")[ends] == fingerprints))
        .reshape(-1, 2)
        .all(axis=1)
    )
    properties = [row["properties"] for row, kept in zip(rows, same, strict=True) if kept]
    return edits.restore(
        space.context.database, anchors_of(snapshot), ends.reshape(-1, 2)[same], properties
    )
