"""Every operation of the engine.

Pipelines are imported inside the methods that run them: torch alone takes seconds to import, and
most commands never need it.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from engine.api.servers import Servers
from engine.connection import Connection
from engine.errors import ConfirmationNeeded, InputError
from engine.home import Home, folder_name
from engine.options import Completion, Filters, ModelChoice, Query, Selection, Training
from engine.progress import Reporter
from engine.results import Completed, Evaluated, Failed, Ingested, Loaded, Prediction, Run, Trained

if TYPE_CHECKING:
    import neo4j
    from torch_geometric.data import Data

    from engine.graph.snapshot import Snapshot
    from engine.graph.tensors import GraphTensors
    from engine.ledger.ledger import Ledger
    from engine.pipelines.context import Context
    from engine.pipelines.fit import Fitted

_MODELS_KEPT = 4


class Engine:
    """One named graph of one Neo4j database. Safe to share between threads.

    It connects on first use: through `driver` if given (which stays yours to close), else to
    `connection`, else as the `NEO4J_*` variables say, else to its own local server.
    """

    def __init__(
        self,
        connection: Connection | None = None,
        *,
        driver: neo4j.Driver | None = None,
        database: str | None = None,
        graph: str = "default",
        home: Path | str | None = None,
        reporter: Reporter | None = None,
    ) -> None:
        folder_name(graph, "graph")
        if driver and connection:
            raise InputError("Both a driver and a connection were given; choose one.")
        self.graph, self.home, self.reporter = graph, Home.at(home), reporter or Reporter()
        self.servers = Servers(self.home, self.reporter)
        self._connection, self._driver, self._database = connection, driver, database
        self._lock = threading.RLock()
        self._context: Context | None = None
        self._ledger: Ledger | None = None
        self._snapshot: Snapshot | None = None
        self._fitted: dict[tuple[ModelChoice, Path, int], Fitted] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._context and not self._driver:
                self._context.database.driver.close()
            self._context, self._snapshot, self._fitted = None, None, {}

    def load(
        self,
        *files: Path | str,
        names: Path | str | None = None,
        relation_names: Path | str | None = None,
        yes: bool = False,
    ) -> Loaded:
        """Adds files to the database. `yes` allows that where the database is yours and holds
        data."""
        from engine.pipelines import load

        texts = (Path(path) if path else None for path in (names, relation_names))
        cargo = load.read_files([Path(file) for file in files], *texts)
        context = self._connected()
        if not (yes or self._is_local()) and context.database.size()[0]:
            raise ConfirmationNeeded(
                f"This adds to {context.database.description}, which already holds data; "
                "pass `--yes` to agree."
            )
        self.reporter.note(f"Loading into {context.database.description}.")
        return load.load(context, cargo)

    def ingest(
        self,
        selection: Selection | None = None,
        *,
        keys: Sequence[str] = (),
        names: Sequence[str] = (),
    ) -> Ingested:
        """Takes a snapshot. `keys` and `names` are each `Label.property`.

        All three are remembered.
        """
        from engine.pipelines.ingest import ingest

        return ingest(self._connected(), selection, keys, names)

    def snapshot(self, *, refresh: bool = True) -> Snapshot:
        """The graph as arrays, ingested again if anyone has written since,
        unless `refresh` is off."""
        from engine.pipelines.ingest import current_snapshot

        self._snapshot = snapshot = current_snapshot(
            self._connected(), self._snapshot, refresh=refresh
        )
        return snapshot

    def tensors(self, device: str = "cpu") -> GraphTensors:
        from engine.graph.tensors import to_tensors

        return to_tensors(self.snapshot(), device)

    def pyg(self, device: str = "cpu") -> Data:
        from engine.graph.tensors import to_pyg

        return to_pyg(self.snapshot(), device)

    def predict(
        self,
        head: str | None,
        relation: str,
        tail: str | None = None,
        *,
        filters: Filters = Filters(),
        model: ModelChoice = ModelChoice(),
        refresh: bool = True,
    ) -> Prediction:
        """Ranks the end given as None or "?", or scores the fact if both ends are given."""
        (result,) = self.predict_many(
            [Query(head, relation, tail)], filters=filters, model=model, refresh=refresh
        )
        if isinstance(result, Failed):
            raise InputError(result.error)
        return result

    def predict_many(
        self,
        queries: Iterable[Query | tuple[str | None, str, str | None]],
        *,
        filters: Filters = Filters(),
        model: ModelChoice = ModelChoice(),
        refresh: bool = True,
    ) -> list[Prediction | Failed]:
        """Far faster a query than `predict`. A bad query fails alone."""
        fitted = self._fit(model, refresh=refresh)

        from engine.pipelines.filters import limits_for
        from engine.pipelines.predict import predict

        return predict(fitted, [Query(*query) for query in queries], limits_for(fitted, filters))

    def complete(
        self,
        options: Completion = Completion(),
        *,
        model: ModelChoice = ModelChoice(),
        yes: bool = False,
    ) -> Completed:
        """Writes candidates as PREDICTED edges.

        The first time on a database of yours needs `yes`.
        """
        context = self._connected()

        from engine.pipelines.runs import run_completion

        return run_completion(
            context,
            self._open_ledger(),
            lambda: self._fit(model),
            options,
            lambda: datetime.now(UTC),
            confirmed=yes or self._is_local(),
        )

    def evaluate(
        self,
        dataset: Path | str | None = None,
        *,
        split: Literal["valid", "test"] = "test",
        sample: int | None = None,
        model: ModelChoice = ModelChoice(),
    ) -> Evaluated:
        """On edges hidden from the graph, or on a benchmark folder, which needs no database."""
        if sample is not None and sample < 1:
            raise InputError("The sample must hold at least 1 triple.")
        if dataset is None:
            fitted = self._fit(model)

        from engine.pipelines import evaluate
        from engine.pipelines.models import Model, locate_model

        if dataset is None:
            return evaluate.on_graph(
                fitted.snapshot, fitted.context.home, fitted.model, sample, self.reporter
            )
        loaded = Model(model, locate_model(model.name, None))
        return evaluate.on_benchmark(Path(dataset), split, loaded, sample, self.reporter)

    def train(
        self, options: Training = Training(), *, model: ModelChoice = ModelChoice("structure")
    ) -> Trained:
        """Adapts a model to this graph, or pretrains one on `options.datasets`.

        Run it again to resume.
        """
        from engine.pipelines import train

        if options.datasets:
            return train.pretrain(options, model, self.reporter)
        return train.adapt(self._connected(), self.snapshot(), options, model)

    def cypher(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, write: bool = False
    ) -> list[dict[str, Any]]:
        return list(self.stream_cypher(query, parameters, write=write))

    def stream_cypher(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, write: bool = False
    ) -> Iterator[dict[str, Any]]:
        """Like `cypher`, in flat memory. The query runs as the rows are read."""
        from engine.store.adhoc import run_cypher

        database = self._connected().database
        if write:
            self.reporter.note(f"Writing to {database.description}.")
        return run_cypher(database, query, parameters or {}, write=write)

    def named_query(
        self, name: str, parameters: Mapping[str, Any] | None = None
    ) -> list[dict[str, Any]]:
        """Runs one of `named_queries` over this graph's candidates."""
        from engine.store.statements import named_query

        return self.cypher(*named_query(name, self.graph, parameters or {}))

    @staticmethod
    def named_queries() -> dict[str, str]:
        from engine.store.statements import named_queries

        return named_queries()

    def runs(self) -> list[Run]:
        """This graph's completion runs, newest first."""
        return self._open_ledger().runs(self._connected().database.id, self.graph)

    def run(self, run: str) -> Run:
        return self._open_ledger().run(run)

    def _connected(self) -> Context:
        with self._lock:
            if self._context is None:
                from engine.pipelines.context import Context
                from engine.store.database import Database

                if self._driver:
                    database = Database(self._driver, self._database)
                else:
                    self._connection = self._connection or Connection.from_environment()
                    database = Database.connect(
                        self._connection or self.servers.start(), self._database
                    )
                self._context = Context(
                    database, self.home.graph(database.id, self.graph), self.reporter
                )
            return self._context

    def _is_local(self) -> bool:
        return not self._driver and (self._connection is None or self.servers.own(self._connection))

    def _open_ledger(self) -> Ledger:
        from engine.ledger.ledger import Ledger

        with self._lock:
            self._ledger = self._ledger or Ledger(self.home.folder() / "ledger.sqlite")
            return self._ledger

    def _fit(self, choice: ModelChoice, *, refresh: bool = True) -> Fitted:
        context, snapshot = self._connected(), self.snapshot(refresh=refresh)

        from engine.pipelines.fit import Fitted
        from engine.pipelines.models import Model, locate_model

        path = locate_model(choice.name, context.home)
        key = choice, path, path.stat().st_mtime_ns  # a model trained again is loaded again
        with self._lock:
            current = [item for item in self._fitted.items() if item[1].snapshot is snapshot]
            self._fitted = dict(current[-_MODELS_KEPT:])
            if key not in self._fitted:
                self._fitted[key] = Fitted(context, snapshot, Model(choice, path))
            return self._fitted[key]
