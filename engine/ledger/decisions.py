"""What reviewers have decided about one graph's candidates."""

from collections.abc import Sequence
from dataclasses import asdict, fields

import sqlalchemy as sa

from engine.ledger.ledger import Ledger
from engine.ledger.tables import decisions
from engine.results import Decision


class Decisions:
    def __init__(self, ledger: Ledger, database: str, graph: str) -> None:
        self._ledger, self._scope = ledger, {"database": database, "graph": graph}

    def all(self) -> list[Decision]:
        """Newest first."""
        query = sa.select(*(decisions.c[field.name] for field in fields(Decision))).filter_by(
            **self._scope
        )
        with self._ledger.transaction() as connection:
            return [
                Decision(*row)
                for row in connection.execute(query.order_by(decisions.c.at.desc(), decisions.c.id))
            ]

    def replace(self, forgotten: Sequence[str], recorded: Sequence[Decision]) -> None:
        """Forgets some ids and records some decisions, all or none."""
        stale = [{"stale": one} for one in (*forgotten, *(decision.id for decision in recorded))]
        with self._ledger.transaction() as connection:
            if stale:
                connection.execute(
                    decisions.delete().filter_by(**self._scope, id=sa.bindparam("stale")), stale
                )
            if recorded:
                connection.execute(
                    decisions.insert(), [asdict(decision) | self._scope for decision in recorded]
                )
