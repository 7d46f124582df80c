"""Neo4j's public example graphs, with default settings."""

import pytest

from engine import Completion, Engine


@pytest.mark.parametrize(
    ("name", "size", "key", "least_mrr"),
    [
        ("movies", (171, 253, 6), "Movie:The Matrix", 0.1),
        ("air-routes", (3749, 57645, 2), "continent:AF", 0.2),
        ("pole", (61521, 105840, 17), "Area:WN3", 0.1),
    ],
)
def test_load_ingest_evaluate_and_complete(engine, data, name, size, key, least_mrr):
    loaded, ingested = engine.load(*(data / "neo4j" / name).iterdir()), engine.ingest()
    assert (loaded.new_nodes, loaded.new_edges, ingested.relations) == size
    assert engine.snapshot().nodes.key(engine.snapshot().nodes.find(key)) == key
    assert engine.evaluate(sample=200).mrr > least_mrr
    assert engine.complete(Completion(max_queries=2000), yes=True).written
    unlike_any_fact = """MATCH (a)-[p:PREDICTED]->(b)
        WITH DISTINCT labels(a) AS h, p.relation AS r, labels(b) AS t
        WHERE NOT EXISTS { (a)-[f]->(b) WHERE type(f) = r AND labels(a) = h AND labels(b) = t }
        RETURN *"""
    assert engine.cypher(unlike_any_fact) == []


def test_a_benchmark_folder_needs_no_database(data):
    result = Engine().evaluate(data / "inductive" / "fb-v1", split="valid")
    assert result.queries == 2 * 489
    assert result.mrr > 0.45
    assert not Engine().servers.status().running
