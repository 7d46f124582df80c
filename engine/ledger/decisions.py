"""What reviewers have decided about one graph's candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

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

    def candidates(self, ids: Sequence[str]) -> dict[str, Any]:
        """By id, the properties that the decided edges had, where those were recorded."""
        query = sa.select(decisions.c.id, decisions.c.candidate).filter_by(**self._scope)
        with self._ledger.transaction() as connection:
            rows = [connection.execute(query.filter_by(id=one)).first() for one in ids]
        return {row.id: row.candidate for row in rows if row and row.candidate}

    def replace(
        self,
        forgotten: Sequence[str],
        recorded: Sequence[Decision],
        candidates: Mapping[str, Any] = {},
    ) -> None:
        """Forgets some ids and records some decisions, all or none."""
        stale = [{"stale": one} for one in (*forgotten, *(decision.id for decision in recorded))]
        with self._ledger.transaction() as connection:
            if stale:
                connection.execute(
                    decisions.delete().filter_by(**self._scope, id=sa.bindparam("stale")), stale
                )
            if recorded:
                rows = [asdict(one) | {"candidate": candidates.get(one.id)} for one in recorded]
                connection.execute(decisions.insert(), [row | self._scope for row in rows])
