"""A model, made ready for one snapshot."""

from copy import copy
from dataclasses import asdict
from functools import cached_property, partial
from math import isclose
from pathlib import Path
from typing import Any

from engine.files.caches import keep_newest
from engine.files.formats import read_document, write_document
from engine.graph.adjacency import Adjacency
from engine.graph.relation_graph import RelationGraph
from engine.graph.snapshot import Snapshot
from engine.graph.splits import held_out
from engine.pipelines.context import Context, anchors_of
from engine.pipelines.models import Model
from engine.pipelines.texts import snapshot_texts
from engine.ranking.calibration import Calibration, calibrate, usual_splits
from engine.ranking.evidence import Evidence
from engine.ranking.habits import Habits
from engine.ranking.ranker import Ranker
from engine.results import Quality

_CALIBRATION_FORMAT = 1
_CALIBRATIONS_KEPT = 16
_FEW_HITS = 30
_ALIKE_IN_SIZE = 0.1


def ranker_for(model: Model, snapshot: Snapshot, graph: Adjacency | None = None) -> Ranker:
    """Over the snapshot's own edges, or over just some of them."""
    relation_graph = RelationGraph.of(graph) if graph else snapshot.relation_graph
    graph = graph or snapshot.adjacency
    scorer = model.scorer(graph, partial(snapshot_texts, snapshot), relation_graph)
    return Ranker(scorer, _habits(snapshot, graph), relation_graph)


def _habits(snapshot: Snapshot, graph: Adjacency) -> Habits:
    return Habits(graph, snapshot.nodes.label_sets, snapshot.label_sets)


class Fitted:
    """Keeps what is costly to derive, so that a long-lived process answers quickly."""

    def __init__(self, context: Context, snapshot: Snapshot, model: Model) -> None:
        self.context, self.snapshot, self.model = context, snapshot, model
        self.anchors, self.digest = anchors_of(snapshot), model.digest
        self.quality: Quality | None = None  # once it has been measured

    @cached_property
    def ranker(self) -> Ranker:
        return ranker_for(self.model, self.snapshot)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence(_habits(self.snapshot, self.snapshot.adjacency))

    @cached_property
    def calibration(self) -> Calibration:
        with self.context.home.lock("calibrate"):
            stored = read_document(self._calibration_file, _CALIBRATION_FORMAT)
            if stored.get("snapshot") == self.snapshot.id:
                return Calibration(**stored["fit"])
            fit = self._calibrate()
            about: dict[str, Any] = {
                "snapshot": self.snapshot.id,
                "relations": self.snapshot.relations,
            }
            about |= {"edges": self.snapshot.adjacency.edges, "fit": asdict(fit)}
            write_document(self._calibration_file, _CALIBRATION_FORMAT, about)
            keep_newest(self._calibration_file.parent, _CALIBRATIONS_KEPT)
            return fit

    def roughly(self) -> "Fitted":
        """With the model's last calibration, if that was of nearly this graph."""
        stored = read_document(self._calibration_file, _CALIBRATION_FORMAT)
        if stored.get("relations") != self.snapshot.relations or not isclose(
            stored["edges"], self.snapshot.adjacency.edges, rel_tol=_ALIKE_IN_SIZE
        ):
            return self
        rough = copy(self)
        rough.calibration = Calibration(**stored["fit"])
        rough.digest = f"{self.digest} {stored['snapshot']}"
        return rough

    def on(self, extension: Snapshot) -> "Fitted":
        """For this snapshot with a few nodes more, which leave its calibration as it is."""
        fitted = Fitted(self.context, extension, self.model)
        fitted.calibration = self.calibration
        return fitted

    @property
    def _calibration_file(self) -> Path:
        return self.context.home.root / "calibrations" / f"{self.model.digest}.json"

    def _calibrate(self) -> Calibration:
        snapshot, model, reporter = self.snapshot, self.model, self.context.reporter
        facts, identities = snapshot.adjacency.facts(), snapshot.nodes.identities
        # ENGRAM has a vector for each node, so only edges that it never trained on can test it.
        splits = (
            [held_out(facts, identities, model.split_seed)]
            if model.kind == "engram"
            else usual_splits(facts, identities, model.split_seed, model.thrift)
        )
        with reporter.task("Calibrating on hidden edges", 1) as advance:
            fit = calibrate(
                snapshot.adjacency,
                identities,
                splits,
                partial(ranker_for, model, snapshot),
                model.thrift,
                advance,
            )
        if fit.hits < _FEW_HITS:
            reporter.note("The graph is too small to calibrate on, so probabilities are rough.")
        return fit
