"""`Engine.review`."""

import getpass
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from engine.errors import InputError
from engine.pipelines.workspace import Workspace
from engine.results import Decision, Undecided


class Review:
    def __init__(self, space: Workspace) -> None:
        self._space = space

    def undecided(
        self,
        *,
        relations: Sequence[str] = (),
        labels: Sequence[str] = (),
        node: str | None = None,
        min_probability: float = 0,
        limit: int = 50,
        offset: int = 0,
    ) -> list[Undecided]:
        """Likeliest first. `labels` and `node` may be at either end."""
        from engine.pipelines.review import undecided

        if limit < 1 or offset < 0:
            raise InputError("The limit must be at least 1, and the offset at least 0.")
        return undecided(
            self._space,
            node,
            relations=list(relations),
            labels=list(labels),
            min_probability=min_probability,
            limit=limit,
            offset=offset,
        )

    def decided(self) -> list[Decision]:
        """Newest first."""
        return self._space.decided()

    def accept(
        self, *ids: str, as_type: str | None = None, by: str | None = None, note: str = ""
    ) -> list[Decision]:
        """Turns candidates into real relationships, which carry where they came from."""
        return self._decide(ids, True, as_type, by, note)

    def reject(self, *ids: str, by: str | None = None, note: str = "") -> list[Decision]:
        """Removes candidates. No run or model proposes them again."""
        return self._decide(ids, False, None, by, note)

    def revert(self, *ids: str) -> list[Decision]:
        from engine.pipelines.review import revert

        return revert(self._space, ids)

    def export(self, path: Path | str) -> list[Decision]:
        from engine.files.decisions import write_decisions

        decisions = self.decided()
        write_decisions(Path(path), decisions)
        return decisions

    def import_(self, path: Path | str) -> list[Decision]:
        """Also creates the accepted facts that the database lacks."""
        from engine.files.decisions import read_decisions
        from engine.pipelines.review import adopt

        return adopt(self._space, read_decisions(Path(path), getpass.getuser(), datetime.now(UTC)))

    def _decide(
        self, ids: Sequence[str], accept: bool, as_type: str | None, by: str | None, note: str
    ) -> list[Decision]:
        from engine.pipelines.review import decide

        who, now = by or getpass.getuser(), datetime.now(UTC)
        return decide(self._space, ids, accept=accept, as_type=as_type, by=who, note=note, now=now)
