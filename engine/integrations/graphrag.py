"""A neo4j-graphrag retriever."""

import asyncio
from dataclasses import asdict
from typing import Any

import neo4j

from engine import Asking, Engine
from engine.extras import extra
from engine.integrations.passages import passages

with extra("graphrag"):
    from neo4j_graphrag.retrievers.base import Retriever
    from neo4j_graphrag.types import RawSearchResult, RetrieverResult, RetrieverResultItem


class PathRetriever(Retriever):
    """Returns the paths that answer a question, and their sources."""

    VERIFY_NEO4J_VERSION = False  # it needs no vector index

    def __init__(
        self, driver: neo4j.Driver, neo4j_database: str | None = None,
        *, graph: str = "default", options: Asking = Asking(),
    ) -> None:  # fmt: skip
        super().__init__(driver, neo4j_database)
        self._engine = Engine(driver=driver, database=neo4j_database, graph=graph)
        self._options = options

    def get_search_results(self, query_text: str, top_k: int = 20) -> RawSearchResult:
        """Finds the paths in the graph that answer a question about a named node."""
        answered = self._engine.ask(query_text, self._options)
        records = [
            neo4j.Record({"text": text, "metadata": metadata})
            for text, metadata in passages(answered, top_k)
        ]
        metadata = {
            "answers": list(map(asdict, answered.answers)),
            "refusal": answered.refusal and asdict(answered.refusal),
        }
        return RawSearchResult(records=records, metadata=metadata)

    def default_record_formatter(self, record: neo4j.Record) -> RetrieverResultItem:
        return RetrieverResultItem(content=record["text"], metadata=record["metadata"])

    async def asearch(self, query_text: str, **options: Any) -> RetrieverResult:
        return await asyncio.to_thread(self.search, query_text, **options)
