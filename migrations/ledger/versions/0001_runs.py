"""The ledger's identity, and its runs."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    identity = op.create_table("identity", sa.Column("id", sa.String(32), primary_key=True))
    op.bulk_insert(identity, [{"id": uuid.uuid4().hex}])
    op.create_table(
        "runs",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("database", sa.Text, nullable=False),
        sa.Column("graph", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("options", sa.JSON, nullable=False),
        sa.Column("output", sa.Text),
        sa.Column("snapshot", sa.Text),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sa.Column("finished_at", sa.DateTime),
        sa.Column("queries", sa.Integer),
        sa.Column("written", sa.Integer),
        sa.Column("retired", sa.Integer),
        sa.Column("error", sa.Text),
    )
    op.create_index("runs_by_graph", "runs", ["database", "graph", "started_at"])
