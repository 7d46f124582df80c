"""Predicts over a whole graph, and delivers the candidates to Neo4j or to a file."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from engine.arrays import Mask
from engine.errors import InputError
from engine.files.exports import write_table
from engine.graph.adjacency import forward, inverse
from engine.options import Completion
from engine.pipelines.filters import limits_for, still_missing
from engine.pipelines.fit import Fitted
from engine.ranking.candidates import Ranked, merge
from engine.ranking.prior import default_queries
from engine.ranking.ranker import Answers, Limits
from engine.results import Change, Completed
from engine.store import candidates
from engine.store.candidates import Plan, Rows, Stamp, Tally

MAX_ANSWERS = 50_000_000  # queries x top: about 4 GB while they are merged


@dataclass
class Outcome:
    """Filled in as a run goes, so that a failed one can still say what it did."""

    queries: int = 0
    candidates: int = 0
    unchanged: int = 0
    skipped: int = 0
    tally: Tally = field(default_factory=Tally)
    changes: list[Change] = field(default_factory=list)

    def result(self, run: str | None, seconds: float) -> Completed:
        added, changed, retired = self.tally.added, self.tally.changed, self.tally.retired
        written = added + changed if run else 0
        return Completed(
            run, self.queries, self.candidates, written, seconds,
            added, changed, self.unchanged, retired, self.skipped, self.changes,
        )  # fmt: skip


class Job:
    """Checks the options against the snapshot when made, before any costly work or any record."""

    def __init__(self, fitted: Fitted, options: Completion) -> None:
        self._fitted, self._options, snapshot = fitted, options, fitted.snapshot
        named = sorted({snapshot.find_relation(name) for name in options.relations})
        self._relations = named or list(range(len(snapshot.relations)))
        self._limits: Limits = limits_for(fitted, options.filters)
        self._queries = options.max_queries or int(
            fitted.model.thrift * default_queries(snapshot.adjacency.edges)
        )
        nodes = len(snapshot.nodes)
        if (
            min(self._queries, 2 * len(self._relations) * nodes) * min(self._limits.top, nodes)
            > MAX_ANSWERS
        ):
            raise InputError(
                f"That would rank over {MAX_ANSWERS:,} answers; lower `--top` or `--max-queries`."
            )

    def run(self, stamp: Stamp, outcome: Outcome) -> None:
        fitted, options = self._fitted, self._options
        ranked = self._propose(outcome)
        rows = Rows.of(stamp.graph, fitted.anchors, fitted.snapshot.relations, *ranked)
        outcome.candidates = len(rows.ids)
        if options.output:
            self._export(rows, stamp, options.output)
            outcome.tally.added = len(rows.ids)
            return

        existing = candidates.read_existing(fitted.context.database, fitted.anchors, stamp)
        plan = candidates.plan(rows, existing, self._in_scope(existing.rows))
        outcome.unchanged = plan.unchanged
        planned = Tally(len(plan.add.ids), len(plan.change.ids), len(plan.retire.ids))
        if options.dry_run:
            outcome.tally, outcome.changes = planned, self._changes(plan)
            return
        with fitted.context.reporter.task(
            "Writing", planned.added + planned.changed + planned.retired
        ) as advance:
            candidates.apply(
                fitted.context.database, fitted.anchors, plan, stamp, outcome.tally, advance
            )
        outcome.candidates = plan.unchanged + outcome.tally.added + outcome.tally.changed
        outcome.skipped += len(rows.ids) - outcome.candidates

    def _propose(self, outcome: Outcome) -> Ranked:
        fitted, limits = self._fitted, self._limits
        calibration = fitted.calibration
        directions = [way for r in self._relations for way in (forward(r), inverse(forward(r)))]
        queries, _ = fitted.ranker.prior.most_promising(
            directions, self._queries, limits.heads, limits.tails
        )

        def answers() -> Iterator[Answers]:
            with fitted.context.reporter.task("Predicting", len(queries.heads)) as advance:
                for settled, batch in fitted.ranker.rank(queries, limits):
                    outcome.queries += settled
                    advance(settled)
                    yield batch

        ranked = merge(answers(), calibration)
        ranked = ranked.take(
            np.flatnonzero(ranked.probability >= self._options.min_probability)[
                : self._options.limit
            ]
        )
        missing = still_missing(fitted, ranked.facts)
        outcome.skipped = int(np.count_nonzero(~missing))
        return ranked.take(np.flatnonzero(missing))

    def _in_scope(self, rows: Rows) -> Mask:
        """A run limited to some relations or nodes leaves the other candidates alone."""
        scope = np.ones(len(rows.ids), bool)
        if self._options.relations:
            names = {self._fitted.snapshot.relations[relation] for relation in self._relations}
            scope &= np.array([name in names for name in rows.relations], bool)
        for chosen, nodes in ((self._limits.heads, rows.heads), (self._limits.tails, rows.tails)):
            if chosen is not None:
                scope &= chosen[nodes] & (nodes >= 0)
        return scope

    def _export(self, rows: Rows, stamp: Stamp, path: Path) -> None:
        def text(values: object) -> pa.Array:
            return pa.array(values, pa.string())

        nodes = self._fitted.snapshot.nodes
        table = {
            "id": text(rows.ids),
            "head": text(nodes.texts("key", rows.heads)),
            "relation": text(rows.relations),
            "tail": text(nodes.texts("key", rows.tails)),
            "head_name": text(nodes.texts("name", rows.heads)),
            "tail_name": text(nodes.texts("name", rows.tails)),
            "score": rows.scores,
            "probability": rows.probabilities,
            "rank": rows.ranks,
            "model": text([stamp.model] * len(rows.ids)),
        }
        write_table(path, pa.table(table))

    def _changes(self, plan: Plan) -> list[Change]:
        def key(node: int) -> str:
            return self._fitted.snapshot.nodes.key(node) if node >= 0 else "(outside the graph)"

        actions: dict[Literal["add", "change", "retire"], Rows] = {
            "add": plan.add,
            "change": plan.change,
            "retire": plan.retire,
        }
        return [
            Change(action, identifier, key(head), relation, key(tail), probability)
            for action, rows in actions.items()
            for identifier, head, relation, tail, _, _, probability in zip(
                *(c.tolist() for c in rows), strict=True
            )
        ]
