"""A LangChain retriever. LangChain gives it `ainvoke` by running it on a thread."""

from engine import Asking, Engine
from engine.extras import extra
from engine.integrations.passages import passages

with extra("langchain"):
    from langchain_core.callbacks import CallbackManagerForRetrieverRun
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever


class PathRetriever(BaseRetriever):
    """Returns the paths that answer a question, and their sources."""

    engine: Engine
    options: Asking = Asking()
    k: int = 20

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        found = passages(self.engine.ask(query, self.options), self.k)
        return [Document(text, metadata=metadata) for text, metadata in found]
