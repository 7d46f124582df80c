"""Gathers the names and descriptions that language models read."""

from dataclasses import replace
from pathlib import Path

from engine.files.datasets import Dataset, text_files
from engine.files.triples import read_names
from engine.graph.phrasing import words_of
from engine.graph.snapshot import Snapshot
from engine.models.texts import Texts, described


def snapshot_texts(snapshot: Snapshot) -> Texts:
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
        names,
        filled,
        *described(snapshot.relations, snapshot.source["relation_names"], spelled_out=True),
        snapshot.nodes.table["key"].to_pylist(),
        snapshot.relations,
    )


def dataset_texts(folder: Path, data: Dataset) -> Texts:
    nodes, relations = (
        read_names(path) if path else {} for path in text_files(folder, data.relations)
    )
    return Texts.of(data.keys, nodes, data.relations, relations)


def names_only(texts: Texts) -> Texts:
    return replace(texts, descriptions=[""] * len(texts.names))
