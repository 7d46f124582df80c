"""The ledger's schema today. `migrations/ledger` says how it got there."""

from sqlalchemy import JSON, Column, DateTime, Index, Integer, MetaData, String, Table, Text

metadata = MetaData()

identity = Table("identity", metadata, Column("id", String(32), primary_key=True))

runs = Table(
    "runs",
    metadata,
    Column("id", String(32), primary_key=True),
    Column("database", Text, nullable=False),
    Column("graph", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("status", String(16), nullable=False),
    Column("options", JSON, nullable=False),
    Column("output", Text),  # null when the candidates went to the database
    Column("snapshot", Text),
    Column("started_at", DateTime, nullable=False),  # all times are UTC
    Column("finished_at", DateTime),
    Column("queries", Integer),
    Column("written", Integer),
    Column("retired", Integer),
    Column("error", Text),
    Index("runs_by_graph", "database", "graph", "started_at"),
)
