"""What a running run is doing, and how far it has got; and the candidate behind a decision."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("runs", sa.Column("stage", sa.Text))
    op.add_column("runs", sa.Column("progress", sa.Float))
    op.add_column("decisions", sa.Column("candidate", sa.JSON))
