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
from engine.models.krlm.scorer import KrlmScorer
from engine.models.scores import Scorer
from engine.models.texts import Texts
from engine.options import ModelChoice
from engine.pipelines.texts import names_only
from engine.pipelines.weights import Stored
from engine.resources import WEIGHTS
from engine.suggestions import unknown
from engine.version import __version__

MAX_NODES_READ = 1_000_000  # KRLM keeps 3 kB of text vectors a node
_SHIPPED = {"auto": "structure", "structure": "structure", "krlm": "krlm"}


def locate_model(name: str, home: GraphHome | None) -> Path:
    """A model trained for this graph, else a shipped one, else a file."""
    trained = home.models() if home else {}
    if _SHIPPED.get(name, name) in trained:
        return trained[_SHIPPED.get(name, name)]
    if name in _SHIPPED:
        return WEIGHTS / f"{_SHIPPED[name]}.safetensors"
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix == ".safetensors":
        raise InputError(f"There is no model file {name}; check the path.")
    raise unknown("model", name, sorted({*_SHIPPED, *trained}))


class Model:
    """Weights on a device, with the caller's budget."""

    def __init__(self, choice: ModelChoice, path: Path) -> None:
        self.name = _SHIPPED.get(choice.name) or Path(choice.name).name
        self.choice, self.network = choice, Stored.read(path).network(choice)
        self._budget = EXACT if choice.exact else Budget()
        settings = __version__, self._budget, choice.seed, choice.descriptions, choice.precision
        self.digest = hashlib.sha256(path.read_bytes() + repr(settings).encode()).hexdigest()[:16]
        # The share of the usual number of queries that is asked, to calibrate and by default.
        self.thrift = 1.0 if isinstance(self.network, Encoder) else 0.15

    def scorer(
        self,
        graph: Adjacency,
        texts: Callable[[], Texts],
        relation_graph: RelationGraph | None = None,
    ) -> Scorer:
        inputs = EncoderInputs(graph, relation_graph)
        if isinstance(self.network, Encoder):
            return EncoderScorer(self.network, inputs, self._budget)
        if graph.nodes > MAX_NODES_READ:
            raise InputError(
                f"KRLM reads at most {MAX_NODES_READ:,} nodes; "
                "ingest a part, or use `--model structure`."
            )
        own = texts() if self.choice.descriptions else names_only(texts())
        return KrlmScorer(self.network, self.network.prepare(inputs, own), self._budget)
