"""A model, made ready for one snapshot."""

import shutil
from dataclasses import asdict
from functools import cached_property, partial

from engine.files.formats import read_document, write_document
from engine.graph.adjacency import Adjacency
from engine.graph.relation_graph import RelationGraph
from engine.graph.snapshot import Snapshot
from engine.pipelines.context import Context, anchors_of
from engine.pipelines.models import Model
from engine.pipelines.texts import snapshot_texts
from engine.ranking.calibration import Calibration, calibrate
from engine.ranking.habits import Habits
from engine.ranking.ranker import Ranker

_CALIBRATION_FORMAT = 1
_FEW_HITS = 30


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
                    self.model.choice.seed,
                    self.model.thrift,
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
        texts = partial(snapshot_texts, self.snapshot)
        return Ranker(self.model.scorer(graph, texts, relation_graph), habits, relation_graph)
