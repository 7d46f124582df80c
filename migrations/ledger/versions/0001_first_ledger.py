"""The first ledger: its identity, runs, journals, schedules and decisions."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"  # also the start of the file's name, which is how the newest is found
down_revision = None


def upgrade() -> None:
    identity = op.create_table("identity", sa.Column("id", sa.Text, primary_key=True))
    op.create_table("consents", sa.Column("database", sa.Text, primary_key=True))
    op.create_table(
        "runs",
        sa.Column("run", sa.Text, primary_key=True),
        sa.Column("database", sa.Text, nullable=False),
        sa.Column("graph", sa.Text, nullable=False),
        sa.Column("schedule", sa.Text),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("queued_at", sa.DateTime, nullable=False),
        sa.Column("not_before", sa.DateTime, nullable=False),
        sa.Column("started_at", sa.DateTime),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("occupies", sa.Text),
        sa.Column("holder", sa.Text),
        sa.Column("lease_until", sa.DateTime),
        sa.Column("cancelling", sa.Boolean, nullable=False),
        sa.Column("undone", sa.Boolean, nullable=False),
        sa.Column("snapshot", sa.Text),
        sa.Column("edges", sa.BigInteger),
        sa.Column("queries", sa.BigInteger),
        sa.Column("written", sa.BigInteger),
        sa.Column("retired", sa.BigInteger),
        sa.Column("error", sa.Text),
        sa.Index("runs_by_graph", "database", "graph", "queued_at"),
        sa.Index("runs_by_status", "status"),
        sa.Index("one_run_a_graph", "occupies", unique=True),
    )
    op.create_table(
        "journals",
        sa.Column("run", sa.Text, primary_key=True),
        sa.Column("attempt", sa.Integer, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "schedules",
        sa.Column("database", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("graph", sa.Text, nullable=False),
        sa.Column("cron", sa.Text, nullable=False),
        sa.Column("timezone", sa.Text, nullable=False),
        sa.Column("request", sa.JSON, nullable=False),
        sa.Column("next", sa.DateTime, nullable=False),
    )
    op.create_table(
        "decisions",
        sa.Column("database", sa.Text, primary_key=True),
        sa.Column("graph", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("head", sa.Text, nullable=False),
        sa.Column("relation", sa.Text, nullable=False),
        sa.Column("tail", sa.Text, nullable=False),
        sa.Column("probability", sa.Float, nullable=False),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("accepted_as", sa.Text),
        sa.Column("by", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
    )
    op.bulk_insert(identity, [{"id": uuid.uuid4().hex}])
