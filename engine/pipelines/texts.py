"""Gathers the names and descriptions that KRLM reads."""

from dataclasses import replace
from pathlib import Path

from engine.files.datasets import Dataset, text_files
from engine.files.triples import read_names
from engine.graph.snapshot import Snapshot
from engine.home import GraphHome
from engine.models.texts import Texts, described, words_of
from engine.pipelines.load import relation_names


def snapshot_texts(snapshot: Snapshot, home: GraphHome) -> Texts:
    """A node with no description is described by its labels, where they tell nodes apart."""
    kinds = [
        " ".join(map(words_of, labels)) * (len(snapshot.label_sets) > 1)
        for labels in snapshot.label_sets
    ]
    names, descriptions = (
        snapshot.nodes.table[column].to_pylist() for column in ("name", "description")
    )
    filled = [
        text or kinds[own]
        for text, own in zip(descriptions, snapshot.nodes.label_sets.tolist(), strict=True)
    ]
    return Texts(
        names, filled, *described(snapshot.relations, relation_names(home), spelled_out=True)
    )


def dataset_texts(folder: Path, data: Dataset) -> Texts:
    nodes, relations = (
        read_names(path) if path else {} for path in text_files(folder, data.relations)
    )
    return Texts.of(data.keys, nodes, data.relations, relations)


def names_only(texts: Texts) -> Texts:
    return replace(texts, descriptions=[""] * len(texts.names))
