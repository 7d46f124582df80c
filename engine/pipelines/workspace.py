"""All that operations on one graph share, each part opened when it is first needed.

Imports are late for the same reason: torch takes seconds, and most commands never need it.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from engine.home import Home, folder_name
from engine.options import ModelChoice
from engine.progress import Reporter
from engine.results import Decision

if TYPE_CHECKING:
    from engine.graph.snapshot import Snapshot
    from engine.ledger.decisions import Decisions
    from engine.ledger.ledger import Ledger
    from engine.ledger.runs import Runs
    from engine.ledger.schedules import Schedules
    from engine.pipelines.context import Context
    from engine.pipelines.fit import Fitted
    from engine.pipelines.models import Model
    from engine.store.database import Database

_MODELS_KEPT = 4


class Workspace:
    def __init__(
        self, database: Callable[[], Database], home: Home, graph: str, reporter: Reporter
    ) -> None:
        folder_name(graph, "graph")
        self.graph, self.reporter = graph, reporter
        self._database, self._home = database, home
        self._ledger_location = os.environ.get("ENGINE_LEDGER_URL") or home.root / "ledger.sqlite"
        self._lock = threading.RLock()
        self._ledger: Ledger | None = None
        self._snapshot: Snapshot | None = None
        self._models: dict[tuple[ModelChoice, Path, int], Model] = {}
        self._fitted: dict[Model, Fitted] = {}

    @property
    def context(self) -> Context:
        from engine.pipelines.context import Context

        database = self._database()
        return Context(database, self._home.graph(database.id, self.graph), self.reporter)

    @property
    def ledger(self) -> Ledger:
        from engine.ledger.ledger import Ledger

        with self._lock:
            if self._ledger is None:
                self._home.folder()
                self._ledger = Ledger(self._ledger_location)
            return self._ledger

    @property
    def runs(self) -> Runs:
        from engine.ledger.runs import Runs

        return Runs(self.ledger, self._database().id)

    @property
    def schedules(self) -> Schedules:
        from engine.ledger.schedules import Schedules

        return Schedules(self.ledger, self._database().id)

    @property
    def decisions(self) -> Decisions:
        from engine.ledger.decisions import Decisions

        return Decisions(self.ledger, self._database().id, self.graph)

    def decided(self) -> list[Decision]:
        """Does not create a ledger just to find it empty."""
        absent = isinstance(self._ledger_location, Path) and not self._ledger_location.exists()
        return [] if absent else self.decisions.all()

    def snapshot(self, *, refresh: bool = True) -> Snapshot:
        from engine.pipelines.ingest import current_snapshot

        self._snapshot = snapshot = current_snapshot(self.context, self._snapshot, refresh=refresh)
        return snapshot

    def fit(self, choice: ModelChoice, *, refresh: bool = True) -> Fitted:
        context, snapshot = self.context, self.snapshot(refresh=refresh)

        from engine.pipelines.fit import Fitted
        from engine.pipelines.models import Model, locate_model

        path = locate_model(choice.name, context.home)
        key = choice, path, path.stat().st_mtime_ns  # a model trained again is loaded again
        with self._lock:
            model = self._models.pop(key, None) or Model(choice, path)
            self._models = dict([*self._models.items(), (key, model)][-_MODELS_KEPT:])
            self._fitted = {
                kept: fitted
                for kept, fitted in self._fitted.items()
                if kept in self._models.values()
                and fitted.snapshot is snapshot
                and fitted.context == context
            }
            if model not in self._fitted:
                self._fitted[model] = Fitted(context, snapshot, model)
            return self._fitted[model]
