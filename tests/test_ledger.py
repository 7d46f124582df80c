import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from engine import EngineError
from engine.ledger.ledger import Ledger
from engine.ledger.tables import metadata


def test_migrations_arrive_at_todays_tables(tmp_path):
    assert Ledger(tmp_path / "l").id == Ledger(tmp_path / "l").id != Ledger(tmp_path / "m").id
    with sa.create_engine(
        f"sqlite:///{tmp_path / 'l'}", poolclass=sa.NullPool
    ).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_run_whose_process_died_is_marked_by_the_next(tmp_path):
    ledger = Ledger(tmp_path / "l")
    for day, graph in enumerate("aba", 1):
        ledger.start("db", graph, datetime(2030, 1, day, tzinfo=UTC), model="m", options={})
    assert [[run.status for run in ledger.runs("db", graph)] for graph in "ab"] == [
        ["running", "failed"],
        ["running"],
    ]


def test_a_newer_ledger_is_refused(tmp_path):
    Ledger(tmp_path / "l")
    with closing(sqlite3.connect(tmp_path / "l")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(EngineError, match="newer engine"):
        Ledger(tmp_path / "l")
