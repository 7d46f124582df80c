"""Evidence for a fact, and the report on a graph."""

from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from engine.graph.adjacency import Adjacency, both_ways
from engine.ranking.evidence import Evidence
from engine.ranking.habits import Habits
from engine.ranking.rules import connecting_paths, sample_rule
from tests.graphs import chain_facts, random_facts, random_graph


def evidence(graph):
    return Evidence(Habits(graph, np.zeros(graph.nodes, np.int32), [["Thing"]]))


@given(st.integers(0, 1000))
def test_every_path_exists_and_joins_the_two_nodes(seed):
    graph = random_graph(seed, nodes=12, edges=40)
    triples = np.array([(a, 0, b) for a, b in product(range(12), repeat=2)], np.int32)
    paths = connecting_paths(graph, triples)
    assert (paths[:, :, 2] >= 0).any()
    for (head, _, tail), own in zip(triples, paths, strict=True):
        for path in own[own[:, 0] >= 0]:
            nodes = [head, *path[3:][path[3:] >= 0], tail]
            steps = np.array(list(zip(nodes, path[:3], nodes[1:], strict=False)))
            assert len(steps) == (path[:3] >= 0).sum()
            assert graph.holds(steps).all()
            assert steps.tolist() != [[head, 0, tail]]


@given(st.integers(0, 1000))
def test_a_small_rule_is_counted_exactly(seed):
    edges = both_ways(random_facts(seed, nodes=7, relations=2, edges=12)).tolist()
    graph = random_graph(seed, nodes=7, relations=2, edges=12)
    pairs = {
        (a, c)
        for (a, one, b), (middle, two, c) in product(edges, repeat=2)
        if (one, two, middle) == (0, 3, b) and len({a, b, c}) == 3
    }
    if len(starts := np.unique([a for a, way, _ in edges if way == 0])):
        hits = sum([a, 2, c] in edges for a, c in pairs)
        assert sample_rule(graph, starts, np.array([2, 0, 3, -1])) == (hits, len(pairs))


def test_a_path_that_never_goes_with_the_fact_is_no_evidence():
    graph = Adjacency.from_facts(chain_facts(40)[:-1], 120, 3)
    ((path,), (none,)) = evidence(graph).of(np.array([[39, 4, 119], [39, 0, 119]]))
    assert path == ([(39, 0, 79), (79, 2, 119)], 39, 40)
    assert (none.steps, none.hits) == ([], 0)


def test_the_command(company, terminal):
    (row,) = terminal("explain", "p0", "LIVES_IN", "c0", "--json").rows
    first = row["evidence"][0]
    assert (row["exists"], row["probability"] > 0.3, len(row["evidence"])) == (False, True, 3)
    assert first["confidence"] > 0.8
    assert [first["nodes"][end]["name"] for end in (0, -1)] == ["p0", "c0"]
    for one in row["evidence"]:
        assert all(company.explain(*edge, scored=False).exists for edge in one["edges"])
    assert first["text"] in terminal("explain", "p0", "LIVES_IN", "c0").out
    assert company.predict("p0", "LIVES_IN").candidates[0].evidence[0].text == first["text"]
    assert company.explain("p0", "LIVES_IN", "c3").evidence[0].text.startswith("Popularity only")
    assert terminal("explain", "p0", "LIVES_IN", "?").refused(2, "whole fact")


def test_the_report(company, terminal, tmp_path):
    company.cypher("MATCH (a)-[r:KNOWS]->(b) CREATE (a)-[:`<script>`]->(b) DELETE r", write=True)
    quality = company.quality()
    assert quality.overall.mrr > max(quality.overall.popularity_mrr, 0.5)
    assert quality.overall.page_rank_mrr > quality.overall.popularity_mrr
    assert sum(one.queries for one in quality.relations) == quality.overall.queries
    assert terminal("evaluate", "--report", tmp_path / "report.html").status == 0
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("&lt;script&gt;" in page, "<script" in page, "://" in page) == (True, False, False)
    assert ("too small to judge" in page, "<circle" in page) == (quality.rough, True)
