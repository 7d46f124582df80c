"""What every pipeline over a user's graph is given."""

from dataclasses import dataclass

from engine.graph.snapshot import Snapshot
from engine.home import GraphHome
from engine.progress import Reporter
from engine.store.database import Database
from engine.store.identity import Anchors


@dataclass(frozen=True)
class Context:
    database: Database
    home: GraphHome
    reporter: Reporter


def anchors_of(snapshot: Snapshot) -> Anchors:
    return Anchors(snapshot.nodes, snapshot.source["rules"])
