"""Every operation of the engine.

Pipelines are imported inside the methods that run them: torch alone takes seconds to import, and
most commands never need it.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from engine.api.review import Review
from engine.api.runs import Runs, Schedules, now
from engine.api.servers import Servers
from engine.connection import Connection
from engine.errors import ConfirmationNeeded, InputError
from engine.home import Home
from engine.options import Completion, Filters, ModelChoice, Query, Request, Selection, Training
from engine.pipelines.workspace import Workspace
from engine.progress import Reporter
from engine.results import (
    Completed,
    Evaluated,
    Failed,
    Ingested,
    Loaded,
    Prediction,
    Purged,
    Run,
    Trained,
)

if TYPE_CHECKING:
    import neo4j
    from torch_geometric.data import Data

    from engine.graph.snapshot import Snapshot
    from engine.graph.tensors import GraphTensors
    from engine.store.database import Database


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
        if driver and connection:
            raise InputError("Both a driver and a connection were given; choose one.")
        self.home, self.reporter = Home.at(home), reporter or Reporter()
        self._connection, self._driver, self._database_name = connection, driver, database
        self._lock = threading.Lock()
        self._database: Database | None = None
        self._space = self._workspace(graph)
        self.servers = Servers(self.home, self.reporter)
        self.review, self.runs = Review(self._space), Runs(self._space)
        self.schedules = Schedules(self._space, self._is_local)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._database and not self._driver:
                self._database.driver.close()
            self._database = None

    def load(
        self,
        *files: Path | str,
        names: Path | str | None = None,
        relation_names: Path | str | None = None,
        yes: bool = False,
    ) -> Loaded:
        """Adds files to the database. One of yours that already holds data needs `yes`."""
        from engine.pipelines import load

        texts = (Path(path) if path else None for path in (names, relation_names))
        cargo = load.read_files([Path(file) for file in files], *texts)
        context = self._space.context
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

        decisions = self._space.decided() if keys else []
        before = self.snapshot() if decisions else None
        ingested = ingest(self._space.context, selection, keys, names)
        if before:
            from engine.pipelines.review import rekey

            rekey(self._space, decisions, before, self.snapshot(refresh=False))
        return ingested

    def snapshot(self, *, refresh: bool = True) -> Snapshot:
        """The graph as arrays, and with `refresh`, ingested again if anyone has written."""
        return self._space.snapshot(refresh=refresh)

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
        fitted = self._space.fit(model, refresh=refresh)

        from engine.pipelines.filters import limits_for
        from engine.pipelines.predict import predict

        return predict(
            fitted,
            [Query(*query) for query in queries],
            limits_for(fitted, filters, self._space.decided()),
        )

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
        self._connect()  # a bad connection is reported before the slow imports

        from engine.jobs.runner import check_request, run_now

        check_request(self._space, Request(options, model), confirmed=yes or self._is_local())
        return run_now(self._space, Request(options, model), now)

    def work(self, stop: threading.Event | None = None) -> Iterator[Run]:
        """Carries out this database's schedules until `stop` is set, or else while any is due.

        Yields each attempt as it ends.
        """
        from engine.jobs.runner import work

        return work(cache(self._workspace), self._space, now, stop)

    def purge(self, *, only_this_graph: bool = False) -> Purged:
        """Removes the candidates of every graph, and their index. Accepted facts stay."""
        from engine.store.edits import purge

        self.reporter.note(f"Removing candidates from {self._connect().description}.")
        return Purged(purge(self._connect(), self._space.graph if only_this_graph else None))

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
            fitted = self._space.fit(model)

        from engine.pipelines import evaluate
        from engine.pipelines.models import Model, locate_model

        if dataset is None:
            return evaluate.on_graph(
                fitted.snapshot,
                self._space.decided(),
                fitted.model,
                sample,
                self.reporter,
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
        return train.adapt(self._space.context, self.snapshot(), options, model)

    def cypher(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, write: bool = False
    ) -> list[dict[str, Any]]:
        return list(self.stream_cypher(query, parameters, write=write))

    def stream_cypher(
        self, query: str, parameters: Mapping[str, Any] | None = None, *, write: bool = False
    ) -> Iterator[dict[str, Any]]:
        """Like `cypher`, in flat memory. The query runs as the rows are read."""
        from engine.store.adhoc import run_cypher

        database = self._space.context.database
        if write:
            self.reporter.note(f"Writing to {database.description}.")
        return run_cypher(database, query, parameters or {}, write=write)

    def named_query(
        self, name: str, parameters: Mapping[str, Any] | None = None
    ) -> list[dict[str, Any]]:
        """Runs one of `named_queries` over this graph's candidates."""
        from engine.store.statements import named_query

        return self.cypher(*named_query(name, self._space.graph, parameters or {}))

    @staticmethod
    def named_queries() -> dict[str, str]:
        from engine.store.statements import named_queries

        return named_queries()

    def _workspace(self, graph: str) -> Workspace:
        return Workspace(self._connect, self.home, graph, self.reporter)

    def _connect(self) -> Database:
        from engine.store.database import Database

        with self._lock:
            if self._database is None and self._driver:
                self._database = Database(self._driver, self._database_name)
            elif self._database is None:
                self._connection = self._connection or Connection.from_environment()
                self._database = Database.connect(
                    self._connection or self.servers.start(), self._database_name
                )
            return self._database

    def _is_local(self) -> bool:
        self._connect()
        return not self._driver and (self._connection is None or self.servers.own(self._connection))
