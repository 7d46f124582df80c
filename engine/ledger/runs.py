"""The queue of runs. A run belongs to one holder at a time, for as long as its lease is renewed."""

import secrets
from collections.abc import Callable
from dataclasses import fields
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from engine.errors import InputError
from engine.ledger.ledger import Ledger
from engine.ledger.tables import journals, runs
from engine.results import Run

LEASE = timedelta(seconds=40)
ATTEMPTS = 5
UNDOABLE_RUNS = 20  # a graph
_FIRST_BACK_OFF = timedelta(seconds=15)
_RELEASED = dict.fromkeys(("occupies", "holder", "lease_until", "stage", "progress"))
_COLUMNS = [runs.c[field.name] for field in fields(Run)]


def enqueue(
    connection: sa.Connection,
    database: str,
    graph: str,
    request: dict[str, Any],
    now: datetime,
    **more: Any,
) -> str:
    run = f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    row = {"run": run, "database": database, "graph": graph, "request": request, "status": "queued"}
    start = {
        "attempts": 0,
        "queued_at": now,
        "not_before": now,
        "cancelling": False,
        "undone": False,
    }
    connection.execute(runs.insert().values(row | start | more))
    return run


class Runs:
    """The runs of one database."""

    def __init__(self, ledger: Ledger, database: str) -> None:
        self._ledger, self._database = ledger, database
        self._ours = runs.c.database == database

    def start(self, graph: str, request: dict[str, Any], holder: str, now: datetime) -> Run | None:
        """A run that begins now, or None if the graph is busy."""
        with self._ledger.transaction() as connection:
            if graph in self._busy_graphs(connection):
                return None
            run = enqueue(connection, self._database, graph, request, now)
            return self._begin(connection, run, graph, holder, now)

    def claim(self, holder: str, now: datetime) -> Run | None:
        """The queued run that has waited longest, among those whose graph is free."""
        with self._ledger.transaction() as connection:
            ready = (
                runs.c.status == "queued",
                runs.c.not_before <= now,
                runs.c.graph.not_in(self._busy_graphs(connection)),
            )
            query = (
                sa.select(runs.c.run, runs.c.graph)
                .where(self._ours, *ready)
                .order_by(runs.c.queued_at)
            )
            found = connection.execute(query.limit(1)).first()
            return self._begin(connection, found.run, found.graph, holder, now) if found else None

    def renew(
        self,
        run: str,
        holder: str,
        now: datetime,
        stage: str | None = None,
        progress: float | None = None,
    ) -> bool:
        """False if the holder must stop: the run was cancelled, or given to another."""
        own = runs.update().filter_by(run=run, holder=holder, cancelling=False)
        with self._ledger.transaction() as connection:
            renewed = own.values(lease_until=now + LEASE, stage=stage, progress=progress)
            return bool(connection.execute(renewed).rowcount)

    def finish(
        self,
        run: str,
        holder: str,
        status: str,
        now: datetime,
        *,
        retry: bool = False,
        **outcome: Any,
    ) -> None:
        """Does nothing if the run has since been given to another."""
        with self._ledger.transaction() as connection:
            if row := connection.execute(runs.select().filter_by(run=run, holder=holder)).first():
                back_off = _FIRST_BACK_OFF * 4 ** (row.attempts - 1)
                _release(connection, row, status, now, now + back_off if retry else None, outcome)

    def reap(self, now: datetime, is_dead: Callable[[str], bool]) -> None:
        """Frees the runs whose holder has died. Scheduled ones go back in the queue."""
        with self._ledger.transaction() as connection:
            for row in connection.execute(
                runs.select().where(self._ours, runs.c.status == "running")
            ).all():
                if row.lease_until < now or is_dead(row.holder):
                    _release(connection, row, "failed", now, now, {"error": "Its process died."})

    def cancel(self, run: str, now: datetime) -> Run:
        if (status := self.get(run).status) not in ("queued", "running"):
            raise InputError(
                f"Run {run} is already {status}; `engine runs undo` reverts what it wrote."
            )
        with self._ledger.transaction() as connection:
            connection.execute(runs.update().filter_by(run=run).values(cancelling=True))
            waiting = runs.update().filter_by(run=run, status="queued")
            connection.execute(waiting.values(status="cancelled", finished_at=now))
        return self.get(run)

    def get(self, run: str) -> Run:
        with self._ledger.transaction() as connection:
            found = self._select(connection, runs.c.run == run)
        if not found:
            raise InputError(f"This database has no run {run!r}; `engine runs list` shows them.")
        return found[0]

    def of(self, graph: str, limit: int | None = None) -> list[Run]:
        """Newest first."""
        with self._ledger.transaction() as connection:
            return self._select(connection, runs.c.graph == graph, limit)

    def is_busy(self, graph: str) -> bool:
        with self._ledger.transaction() as connection:
            return graph in self._busy_graphs(connection)

    def edges_last_completed(self, graph: str) -> int:
        """The size of the graph when a run of it last succeeded, or 0."""
        query = sa.select(runs.c.edges).where(self._ours).filter_by(graph=graph, status="done")
        with self._ledger.transaction() as connection:
            return (
                connection.execute(query.order_by(runs.c.finished_at.desc()).limit(1)).scalar() or 0
            )

    def keep_journal(self, run: Run, content: bytes) -> None:
        """Also drops the journals of runs too old to undo."""
        kept = sa.select(runs.c.run).where(
            self._ours, runs.c.graph == run.graph, runs.c.run.in_(sa.select(journals.c.run))
        )
        with self._ledger.transaction() as connection:
            connection.execute(
                journals.insert().values(run=run.run, attempt=run.attempts, content=content)
            )
            old = (
                connection.execute(kept.order_by(runs.c.started_at.desc()).offset(UNDOABLE_RUNS))
                .scalars()
                .all()
            )
            connection.execute(journals.delete().where(journals.c.run.in_(old)))

    def journals(self, run: str) -> list[bytes]:
        """The last attempt's first."""
        query = sa.select(journals.c.content).filter_by(run=run).order_by(journals.c.attempt.desc())
        with self._ledger.transaction() as connection:
            return list(connection.execute(query).scalars())

    def mark_undone(self, run: str) -> None:
        with self._ledger.transaction() as connection:
            connection.execute(runs.update().filter_by(run=run).values(undone=True))

    def _busy_graphs(self, connection: sa.Connection) -> list[str]:
        return list(
            connection.execute(
                sa.select(runs.c.graph).where(self._ours, runs.c.status == "running")
            ).scalars()
        )

    def _begin(
        self, connection: sa.Connection, run: str, graph: str, holder: str, now: datetime
    ) -> Run:
        lease = {
            "occupies": f"{self._database}/{graph}",
            "holder": holder,
            "lease_until": now + LEASE,
        }
        begun = (
            runs.update()
            .filter_by(run=run)
            .values(status="running", started_at=now, attempts=runs.c.attempts + 1)
        )
        connection.execute(begun.values(lease))
        return self._select(connection, runs.c.run == run)[0]

    def _select(
        self, connection: sa.Connection, condition: sa.ColumnElement[bool], limit: int | None = None
    ) -> list[Run]:
        query = sa.select(*_COLUMNS).where(self._ours, condition).order_by(runs.c.queued_at.desc())
        return [Run(*row) for row in connection.execute(query.limit(limit))]


def _release(
    connection: sa.Connection,
    row: Any,
    status: str,
    now: datetime,
    retry_at: datetime | None,
    outcome: dict[str, Any],
) -> None:
    ending: dict[str, Any] = {"status": status, "finished_at": now}
    if row.cancelling and status != "done":
        ending["status"] = "cancelled"
    elif retry_at and row.schedule and row.attempts < ATTEMPTS:
        ending = {"status": "queued", "not_before": retry_at}
    connection.execute(runs.update().filter_by(run=row.run).values(_RELEASED | outcome | ending))
