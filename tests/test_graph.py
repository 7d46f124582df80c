import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine import EngineError, InputError
from engine.graph import snapshot_writer, splits
from engine.graph.adjacency import Adjacency, as_facts, both_ways
from engine.graph.nodes import Nodes
from engine.graph.relation_graph import MAX_NEIGHBOURS, RelationGraph
from engine.graph.snapshot import Snapshot
from engine.graph.snapshot_writer import EdgeBatch, write_snapshot
from tests.graphs import random_facts, random_graph

seeds = st.integers(0, 10_000)


def rows(array):
    return set(map(tuple, array.tolist()))


def nodes_named(names):
    count = len(names)
    columns = {
        "key": list(names),
        "name": list(names.values()),
        "label_set": np.zeros(count, np.int32),
    }
    return Nodes.indexed(pa.table(columns))


def snapshot_of(folder, facts, nodes=30):
    table = nodes_named({f"n{node:03}": f"Node {node}" for node in range(nodes)})
    batches = (EdgeBatch(f"r{r}", np.array([h]), np.array([t])) for h, r, t in facts.tolist())
    return write_snapshot(folder, table, [["Thing"]], batches, {})


@given(seeds)
def test_adjacency_holds_exactly_the_facts(seed):
    facts, others = random_facts(seed), random_facts(seed + 1)
    graph = Adjacency.from_facts(np.concatenate([facts, facts[:5]]), 30, 4)
    assert rows(graph.facts()) == rows(facts) == rows(as_facts(both_ways(facts)))
    assert graph.edges == len(facts)
    asked, true = both_ways(others), rows(both_ways(facts))
    assert graph.holds(asked).tolist() == [tuple(triple) in true for triple in asked.tolist()]
    query, answers = graph.answers(asked[:, 0], asked[:, 1])
    expected = {
        (i, t) for i, (h, d, _) in enumerate(asked.tolist()) for t in range(30) if (h, d, t) in true
    }
    assert set(zip(query.tolist(), answers.tolist(), strict=True)) == expected


@given(seeds)
def test_relation_graph_is_appendix_c1(seed):
    directed = both_ways(random_facts(seed, edges=25))
    ends = [[set(directed[directed[:, 1] == d, column]) for d in range(8)] for column in (0, 2)]
    expected = {
        (source, target, kind, len(shared))
        for kind, (from_end, to_end) in enumerate([(0, 0), (1, 0), (0, 1), (1, 1)])
        for source in range(8)
        for target in range(8)
        if (shared := ends[from_end][source] & ends[to_end][target])
    }
    assert rows(np.stack(RelationGraph.of(random_graph(seed, edges=25)).edges(), 1)) == expected


def test_relation_graph_stays_linear_in_types():
    types = np.arange(1500)
    star = Adjacency.from_facts(np.stack([0 * types, types, types + 1], 1), 1501, 1500)
    assert RelationGraph.of(star).neighbours.shape == (3000, MAX_NEIGHBOURS)


def test_a_snapshot_depends_on_neither_order_nor_block_size(tmp_path, monkeypatch):
    facts = random_facts(0)
    whole = snapshot_of(tmp_path / "a", facts)
    monkeypatch.setattr(snapshot_writer, "EDGES_A_BLOCK", 8)
    in_blocks = snapshot_of(tmp_path / "b", np.random.default_rng(0).permutation(facts))
    assert in_blocks.id == whole.id
    assert rows(in_blocks.adjacency.facts()) == rows(facts)


def test_a_failed_stream_publishes_nothing(tmp_path):
    def edges():
        yield EdgeBatch("r", np.array([0]), np.array([1]))
        raise EngineError("The connection dropped.")

    with pytest.raises(EngineError):
        write_snapshot(tmp_path / "s", nodes_named({"a": "A", "b": "B"}), [[]], edges(), {})
    assert not list((tmp_path / "s").iterdir())


def test_a_newer_snapshot_is_refused(tmp_path):
    manifest = tmp_path / snapshot_of(tmp_path, random_facts(0)).id / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(EngineError, match="format 99"):
        Snapshot.open(manifest.parent)


def test_nodes_are_found_by_key_then_name():
    nodes = nodes_named({"1": "Paris", "2": "Paris", "3": "Straße", "Paris, TX": "1", "5": "paris"})
    found = [nodes.key(nodes.find(text)) for text in ("1", "STRASSE", "paris", "ｓｔｒａｓｓｅ")]
    assert found == ["1", "3", "5", "3"]
    with pytest.raises(InputError, match=r"2 nodes are named 'Paris'.*'1', '2'"):
        nodes.find("Paris")
    with pytest.raises(InputError, match="did you mean 'Straße'"):
        nodes.find("Strase")


@given(seeds)
def test_hiding_pairs_leaves_no_twin_behind(seed):
    visible, hidden = splits.hide_pairs(random_facts(seed, nodes=12), 0.4, seed)
    assert len(hidden) and len(visible)
    assert not rows(np.sort(visible[:, ::2])) & rows(np.sort(hidden[:, ::2]))


def test_only_relations_stored_both_ways_go_missing_together():
    a = np.arange(400)
    both, half = [(a, 0, a + 400), (a + 400, 0, a)], [(a, 1, a + 800), (a[::2] + 800, 1, a[::2])]
    facts = np.concatenate([np.stack([h, 0 * h + r, t], 1) for h, r, t in both + half])
    visible, hidden = splits.hide_as_if_missing(
        facts, splits.Identities(np.arange(1200), np.arange(9)), 0.2, 0
    )
    assert {r for _, r, _ in rows(hidden[:, ::-1]) & rows(visible)} == {1}
