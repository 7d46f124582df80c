"""A model, made ready for one snapshot."""

import hashlib
import shutil
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from engine.errors import InputError
from engine.files.formats import read_document, write_document
from engine.graph.adjacency import Adjacency
from engine.graph.relation_graph import RelationGraph
from engine.graph.snapshot import Snapshot
from engine.home import GraphHome
from engine.kernels.frontier import EXACT, Budget
from engine.models.encoder.inputs import EncoderInputs
from engine.models.encoder.scorer import EncoderScorer
from engine.models.scores import Scorer
from engine.options import ModelChoice
from engine.pipelines.context import Context, anchors_of
from engine.pipelines.weights import choose_device, load_encoder
from engine.ranking.calibration import Calibration, calibrate
from engine.ranking.habits import Habits
from engine.ranking.ranker import Ranker
from engine.resources import WEIGHTS
from engine.suggestions import unknown

_CALIBRATION_FORMAT = 1
_FEW_HITS = 30
_BUILT_IN = ("auto", "structure")


def locate_model(name: str, home: GraphHome | None) -> Path:
    """A model trained for this graph, else a shipped one, else a file."""
    trained = home.models() if home else {}
    wanted = "structure" if name == "auto" else name
    if wanted in trained:
        return trained[wanted]
    if name in _BUILT_IN:
        return WEIGHTS / f"{wanted}.safetensors"
    if Path(name).is_file():
        return Path(name)
    if Path(name).suffix == ".safetensors":
        raise InputError(f"There is no model file {name}; check the path.")
    raise unknown("model", name, sorted({*_BUILT_IN, *trained}))


class Model:
    """Weights on a device, with the caller's budget."""

    def __init__(self, choice: ModelChoice, path: Path) -> None:
        self.name = "structure" if choice.name in _BUILT_IN else Path(choice.name).name
        self.seed = choice.seed
        self._encoder = load_encoder(path, choose_device(choice.device))
        self._budget = EXACT if choice.exact else Budget()
        recipe = path.read_bytes() + repr((self._budget, self.seed)).encode()
        self.digest = hashlib.sha256(recipe).hexdigest()[:16]

    def scorer(self, graph: Adjacency, relation_graph: RelationGraph | None = None) -> Scorer:
        return EncoderScorer(self._encoder, EncoderInputs(graph, relation_graph), self._budget)


class Fitted:
    """Keeps what is costly to derive, so that a long-lived process answers quickly."""

    def __init__(self, context: Context, snapshot: Snapshot, model: Model) -> None:
        self.context, self.snapshot, self.model = context, snapshot, model
        self.anchors = anchors_of(snapshot)

    @cached_property
    def ranker(self) -> Ranker:
        return self._ranker(self.snapshot.adjacency, self.snapshot.relation_graph)

    @cached_property
    def calibration(self) -> Calibration:
        folder = self.context.home.root / "calibrations" / self.snapshot.id
        path = folder / f"{self.model.digest}.json"
        with self.context.home.lock("calibrate"):
            if stored := read_document(path, _CALIBRATION_FORMAT):
                return Calibration(**stored)
            with self.context.reporter.task("Calibrating on hidden edges", 1) as advance:
                fit = calibrate(
                    self.snapshot.adjacency,
                    lambda graph: self._ranker(graph, RelationGraph.of(graph)),
                    self.model.seed,
                    advance,
                )
            if fit.hits < _FEW_HITS:
                self.context.reporter.note(
                    "The graph is too small to calibrate on, so probabilities are rough."
                )
            write_document(path, _CALIBRATION_FORMAT, asdict(fit))
            for outdated in set(folder.parent.iterdir()) - {folder}:
                shutil.rmtree(outdated)
            return fit

    def _ranker(self, graph: Adjacency, relation_graph: RelationGraph) -> Ranker:
        habits = Habits(graph, self.snapshot.nodes.label_sets, self.snapshot.label_sets)
        return Ranker(self.model.scorer(graph, relation_graph), habits, relation_graph)
