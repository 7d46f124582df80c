"""Small files that every home on one ledger should have alike."""

import hashlib

import sqlalchemy as sa

from engine.ledger.ledger import Ledger
from engine.ledger.tables import shared_files


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class SharedFiles:
    """Those of one database."""

    def __init__(self, ledger: Ledger, database: str) -> None:
        self._ledger, self._database = ledger, database

    def digests(self) -> dict[str, str]:
        query = sa.select(shared_files.c.name, shared_files.c.digest)
        with self._ledger.transaction() as connection:
            rows = connection.execute(query.filter_by(database=self._database))
            return {name: digest for name, digest in rows}  # noqa: C416 (a result has `keys`)

    def get(self, name: str) -> bytes:
        query = sa.select(shared_files.c.content).filter_by(database=self._database, name=name)
        with self._ledger.transaction() as connection:
            return connection.execute(query).scalar_one()

    def put(self, name: str, content: bytes) -> None:
        key = {"database": self._database, "name": name}
        with self._ledger.transaction() as connection:
            connection.execute(shared_files.delete().filter_by(**key))
            connection.execute(
                shared_files.insert().values(**key, digest=digest_of(content), content=content)
            )
