"""From the name that a user gives to a model that scores."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from engine.errors import InputError
from engine.graph.adjacency import Adjacency
from engine.graph.relation_graph import RelationGraph
from engine.home import GraphHome
from engine.kernels.frontier import EXACT, Budget
from engine.models.encoder.inputs import EncoderInputs
from engine.models.encoder.model import Encoder
from engine.models.encoder.scorer import EncoderScorer
from engine.models.gcr.config import GcrConfig
from engine.models.gcr.model import PathModel
from engine.models.krlm.model import Krlm
from engine.models.krlm.scorer import KrlmScorer
from engine.models.scores import Scorer
from engine.models.texts import Texts
from engine.options import ModelChoice
from engine.pipelines.texts import names_only
from engine.pipelines.weights import Stored, kind_of
from engine.progress import Reporter
from engine.resources import WEIGHTS
from engine.suggestions import unknown
from engine.version import __version__

MAX_NODES_READ = 1_000_000  # KRLM keeps 3 kB of text vectors a node
_SHIPPED = {"auto": "structure", "structure": "structure", "krlm": "krlm", "gcr": "gcr"}


def locate_model(name: str, home: GraphHome | None) -> Path:
    """A model trained for this graph, else a shipped one, else a file."""
    trained = home.models() if home else {}
    if _SHIPPED.get(name, name) in trained:
        return trained[_SHIPPED.get(name, name)]
    if name in _SHIPPED:
        return WEIGHTS / f"{_SHIPPED[name]}.safetensors"
    if name == "engram":
        raise InputError(
            "ENGRAM learns each graph's own nodes; first run `engine train engram`, "
            "with the same `--graph` or `--dataset`."
        )
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix == ".safetensors":
        raise InputError(f"There is no model file {name}; check the path.")
    raise unknown("model", name, sorted({*_SHIPPED, *trained}))


def model_names(home: GraphHome) -> list[str]:
    return sorted({*_SHIPPED, "engram", *home.models()})


def locate_path_model(name: str, home: GraphHome) -> Path:
    return locate_model("gcr" if name == "auto" else name, home)


def load_path_model(choice: ModelChoice, path: Path) -> PathModel:
    stored = Stored.read(path)
    if not isinstance(stored.config, GcrConfig):
        raise InputError(f"{choice.name!r} does not answer questions; use `--model gcr`.")
    model = stored.network(choice)
    assert isinstance(model, PathModel)
    model.merge()
    return model


class Model:
    """Weights on a device, with the caller's budget."""

    def __init__(
        self, choice: ModelChoice, path: Path, home: GraphHome, reporter: Reporter
    ) -> None:
        self.name = _SHIPPED.get(choice.name) or Path(choice.name).name
        stored = Stored.read(path)
        if isinstance(stored.config, GcrConfig):
            raise InputError(f"{choice.name!r} answers questions; use it with `engine ask`.")
        self.choice, self.network = choice, stored.network(choice)
        self.kind, self._home, self._reporter = kind_of(self.network.config), home, reporter
        self.path = path
        # Whatever seed is asked for, only the edges that it was trained without can test it.
        self.split_seed: int = stored.origin.get("held_out", choice.seed)
        self._budget = EXACT if choice.exact else Budget()
        settings = __version__, self._budget, choice.seed, choice.descriptions, choice.precision
        with path.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").digest()
        self.digest = hashlib.sha256(content + repr(settings).encode()).hexdigest()[:16]
        # The share of the usual number of queries that is asked, to calibrate and by default.
        self.thrift = 1.0 if isinstance(self.network, Encoder) else 0.15

    def scorer(
        self,
        graph: Adjacency,
        texts: Callable[[], Texts],
        relation_graph: RelationGraph | None = None,
    ) -> Scorer:
        network = self.network
        if isinstance(network, Encoder):
            return EncoderScorer(network, EncoderInputs(graph, relation_graph), self._budget)
        if isinstance(network, Krlm) and graph.nodes > MAX_NODES_READ:
            raise InputError(
                f"KRLM reads at most {MAX_NODES_READ:,} nodes; "
                "ingest a part, or use `--model structure`."
            )
        own = texts() if self.choice.descriptions else names_only(texts())
        if isinstance(network, Krlm):
            inputs = network.prepare(EncoderInputs(graph, relation_graph), own)
            return KrlmScorer(network, inputs, self._budget)
        from engine.models.engram.scorer import EngramScorer
        from engine.pipelines.pool import open_pool

        assert not isinstance(network, PathModel)
        pool = open_pool(network, own, self._home, self._reporter)
        return EngramScorer(network, network.prepare(graph, own, pool))
