"""Opens the ledger, migrating it if need be, and records runs in it."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from engine.errors import EngineError, InputError
from engine.ledger.tables import identity, runs
from engine.resources import MIGRATIONS
from engine.results import Run

_migrating = threading.Lock()  # Alembic keeps its context in a global


class Ledger:
    def __init__(self, path: Path) -> None:
        self._path = path
        url = sa.URL.create("sqlite", database=str(path))
        self._sql = sa.create_engine(url, poolclass=sa.NullPool, connect_args={"timeout": 60})
        # Python's sqlite3 would leave schema changes outside the transaction.
        sa.event.listen(
            self._sql, "begin", lambda connection: connection.exec_driver_sql("BEGIN IMMEDIATE")
        )
        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS / "ledger").replace("%", "%%"))
        with _migrating, self._transaction() as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError:
                raise EngineError(
                    f"The ledger {path} was written by a newer engine; upgrade."
                ) from None
            self.id: str = connection.execute(sa.select(identity.c.id)).scalar_one()

    def start(self, database: str, graph: str, now: datetime, **details: Any) -> str:
        """The caller holds the graph's lock, so any run of it still marked running has died."""
        run = f"{now:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        dead = sa.and_(
            runs.c.database == database, runs.c.graph == graph, runs.c.status == "running"
        )
        row = {
            "id": run,
            "database": database,
            "graph": graph,
            "status": "running",
            "started_at": _stored(now),
        }
        with self._transaction() as connection:
            connection.execute(
                runs.update().where(dead).values(status="failed", error="Its process died.")
            )
            connection.execute(runs.insert().values(row | details))
        return run

    def finish(self, run: str, status: str, now: datetime, **outcome: Any) -> None:
        with self._transaction() as connection:
            connection.execute(
                runs.update()
                .where(runs.c.id == run)
                .values(status=status, finished_at=_stored(now), **outcome)
            )

    def has_written_to(self, database: str) -> bool:
        query = sa.select(runs.c.id).where(runs.c.database == database, runs.c.output.is_(None))
        with self._transaction() as connection:
            return connection.execute(query.limit(1)).first() is not None

    def runs(self, database: str, graph: str) -> list[Run]:
        """Newest first."""
        return self._select(runs.c.database == database, runs.c.graph == graph)

    def run(self, run: str) -> Run:
        if found := self._select(runs.c.id == run):
            return found[0]
        raise InputError(f"There is no run {run!r}; `engine runs list` shows them.")

    def _select(self, *conditions: sa.ColumnElement[bool]) -> list[Run]:
        query = sa.select(runs).where(*conditions).order_by(runs.c.started_at.desc())
        with self._transaction() as connection:
            rows = [row._asdict() for row in connection.execute(query)]
        for row in rows:
            row["run"] = row.pop("id")
            for moment in ("started_at", "finished_at"):
                row[moment] = row[moment] and row[moment].replace(tzinfo=UTC)
        return [Run(**row) for row in rows]

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._sql.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise EngineError(
                f"Cannot use the ledger {self._path} ({error.orig}); check the file."
            ) from error


def _stored(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None)
