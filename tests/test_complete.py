import csv
import random
import time
from dataclasses import replace

import pytest
from pyarrow import parquet

from engine import (
    Completion,
    ConfirmationNeeded,
    Engine,
    EngineError,
    Filters,
    InputError,
    Selection,
)
from engine.store import candidates as store
from tests.graphs import candidates, users_data

LEFT_OUT = {(f"p{n}", "LIVES_IN", f"c{n // 5 % 6}") for n in range(0, 60, 10)}
EVERYTHING = Completion(min_probability=0)


def during_the_run(monkeypatch, edit):
    """Between scoring and writing: the latest moment at which the database can change under a
    run."""
    apply = store.apply
    monkeypatch.setattr(store, "apply", lambda *arguments: (edit(), apply(*arguments)))


def test_candidates_are_the_missing_facts_and_nothing_else_changes(company):
    before, snapshot = users_data(company), company.ingest().snapshot
    done, found = company.complete(yes=True), candidates(company)
    assert {fact for fact in found if fact[1] == "LIVES_IN"} == LEFT_OUT
    assert done.written == done.candidates == len(found)
    edge = found["p0", "LIVES_IN", "c0"]
    assert (edge["graph"], edge["rank"], edge["run"], edge["format"]) == ("default", 1, done.run, 1)
    assert {"id", "score", "evidence", "model", "created_at"} < set(edge)
    assert min(p["probability"] for p in found.values()) >= 0.1
    assert users_data(company) == before
    assert company.ingest().snapshot == snapshot
    assert company.cypher("SHOW CONSTRAINTS") == []
    assert [(run.run, run.status, run.written) for run in company.runs.list()] == [
        (done.run, "done", done.written)
    ]


def test_completing_twice_writes_nothing_more(company):
    company.complete(yes=True)
    first, again = candidates(company), company.complete()
    assert (again.written, again.retired, again.unchanged) == (0, 0, len(first))
    assert candidates(company) == first
    assert company.cypher("MATCH ()-[p:PREDICTED]->() RETURN count(p) AS n") == [{"n": len(first)}]


def test_candidates_keep_to_label_pairs_and_are_no_loops_or_facts(company):
    assert company.complete(EVERYTHING, yes=True).written > 1000
    shapes = company.cypher("""MATCH (a)-[p:PREDICTED]->(b)
        RETURN DISTINCT labels(a)[0], p.relation, labels(b)[0],
        a = b OR EXISTS { (a)-[f]->(b) WHERE type(f) = p.relation }""")
    assert {tuple(row.values()) for row in shapes} == {
        ("Person", "KNOWS", "Person", False),
        ("Person", "LIVES_IN", "City", False),
        ("Person", "MEMBER_OF", "Team", False),
        ("Team", "BASED_IN", "City", False),
    }


def test_the_first_write_to_a_users_database_needs_agreement(company, tmp_path):
    company.complete(Completion(dry_run=True))
    company.complete(Completion(output=tmp_path / "c.csv"))
    with pytest.raises(ConfirmationNeeded, match=r"DELETE.*--yes.*--output"):
        company.complete()
    assert not candidates(company)


def test_a_dry_run_says_what_a_run_then_does(company):
    company.complete(yes=True)
    company.cypher("MATCH (p {id: 0}), (c {name: 'c0'}) CREATE (p)-[:LIVES_IN]->(c)", write=True)
    before, planned = candidates(company), company.complete(Completion(dry_run=True))
    assert candidates(company) == before
    assert ("retire", "Person:0", "City:c0") in {
        (c.action, c.head, c.tail) for c in planned.changes
    }
    done, after = company.complete(), candidates(company)
    assert (done.added, done.changed, done.retired) == (
        planned.added,
        planned.changed,
        planned.retired,
    )
    kept = ("p10", "LIVES_IN", "c2")
    assert ("p0", "LIVES_IN", "c0") not in after
    assert (after[kept]["created_at"], after[kept]["run"]) == (before[kept]["created_at"], done.run)


def test_output_files_hold_what_would_be_written(company, tmp_path):
    for name in ("c.csv", "c.parquet"):
        company.complete(Completion(output=tmp_path / name))
    company.complete(yes=True)
    written = {(p["id"], p["probability"]) for p in candidates(company).values()}
    with (tmp_path / "c.csv").open() as file:
        for rows in (csv.DictReader(file), parquet.read_table(tmp_path / "c.parquet").to_pylist()):
            assert {(row["id"], float(row["probability"])) for row in rows} == written


def test_limits(company):
    def planned(**options):
        return company.complete(replace(EVERYTHING, dry_run=True, **options))

    assert planned(limit=7).changes == planned().changes[:7]
    assert (
        planned(max_queries=5, filters=Filters(top=2)).queries,
        planned(max_queries=5, filters=Filters(top=2)).candidates <= 10,
    ) == (5, True)
    chosen = planned(relations=["LIVES_IN"], filters=Filters(heads=["p0", "p10"], tails=["c2"]))
    assert [(c.head, c.tail) for c in chosen.changes] == [
        ("Person:10", "City:c2"),
        ("Person:0", "City:c2"),
    ]


def test_a_limited_run_leaves_other_candidates_alone(company):
    company.complete(yes=True)
    before = set(candidates(company))
    company.complete(Completion(["LIVES_IN"], Filters(heads=["p0"]), min_probability=1))
    assert before - set(candidates(company)) == {("p0", "LIVES_IN", "c0")}
    company.complete(Completion(["LIVES_IN"], min_probability=1))
    assert set(candidates(company)) == before - LEFT_OUT


def test_other_graphs_and_other_tools_are_left_alone(company, server):
    company.cypher(
        "MATCH (a {id: 1}), (b {id: 50}) CREATE (a)-[:PREDICTED {graph: 'default', id: 'x', "
        "relation: 'KNOWS'}]->(b)",
        write=True,
    )
    with Engine(server, graph="homes") as homes:
        homes.ingest(Selection(exclude_types=["KNOWS"]))
        homes.complete(yes=True)
    before = candidates(company)
    assert company.complete(Completion(["KNOWS"])).written
    company.complete(Completion(min_probability=1))
    assert candidates(company) == before


def test_another_ledger_must_take_over_and_then_agrees(company, server, tmp_path):
    company.complete(yes=True)
    before = candidates(company)
    with Engine(server, home=tmp_path / "laptop") as other:
        with pytest.raises(InputError, match="--take-over"):
            other.complete(yes=True)
        assert candidates(company) == before
        assert other.complete(Completion(["LIVES_IN"], take_over=True), yes=True).changed == 6
        assert other.complete().candidates == len(before)
    for fact, edge in candidates(company).items():
        assert edge["id"] == before[fact]["id"]
        assert edge["probability"] == pytest.approx(before[fact]["probability"], abs=2e-4)
    with pytest.raises(InputError, match="--take-over"):
        company.complete()


def test_the_order_of_loading_changes_no_candidate(company, write):
    rows = company.cypher(
        "MATCH (a)-[r]->(b) RETURN coalesce(a.name, a.code), type(r), coalesce(b.name, b.code)"
    )
    plans = []
    for seed in range(2):
        random.Random(seed).shuffle(rows)
        company.cypher("MATCH (n) DETACH DELETE n", write=True)
        company.load(write("f.tsv", "".join("\t".join(row.values()) + "\n" for row in rows)))
        plans.append(company.complete(replace(EVERYTHING, dry_run=True)).changes)
    assert plans[0] == plans[1] != []


def test_a_fact_added_during_the_run_is_not_proposed(company, monkeypatch):
    edit = "MATCH (p {id: 0}), (c {name: 'c0'}) CREATE (p)-[:LIVES_IN]->(c)"
    during_the_run(monkeypatch, lambda: company.cypher(edit, write=True))
    assert company.complete(yes=True).skipped == 1
    assert LEFT_OUT - set(candidates(company)) == {("p0", "LIVES_IN", "c0")}


@pytest.mark.parametrize("keyed", [True, False])
def test_a_candidate_never_lands_on_a_node_that_reuses_an_id(company, monkeypatch, keyed):
    if not keyed:
        company.cypher("MATCH (p:Person) SET p = {floor: p.id}", write=True)
    victim = "MATCH (p:Person) WHERE coalesce(p.id, p.floor) = 10"

    def replace_the_node():
        ((freed,),) = map(
            dict.values,
            company.cypher(f"{victim} WITH p, id(p) AS id DETACH DELETE p RETURN id", write=True),
        )
        for _ in range(120):
            time.sleep(0.25)  # ids are freed in the background
            created = company.cypher(
                "UNWIND range(1, 1000) AS n CREATE (p:Person {stranger: true}) RETURN id(p) AS id",
                write=True,
            )
            if {"id": freed} in created:
                return
        pytest.skip("this server did not reuse the id")

    during_the_run(monkeypatch, replace_the_node)
    done = company.complete(yes=True)
    assert done.skipped and done.written
    assert company.cypher("MATCH (n {stranger: true})-[p:PREDICTED]-() RETURN p") == []


def test_copied_and_moved_candidates_are_repaired(company):
    company.complete(yes=True)
    before = set(candidates(company))
    company.cypher(
        """MATCH (a {id: 0})-[p:PREDICTED {relation: 'LIVES_IN'}]->(b), (other {id: 33})
        CREATE (a)-[copy:PREDICTED]->(b), (other)-[moved:PREDICTED]->(b)
        SET copy = properties(p), moved = properties(p)""",
        write=True,
    )
    done = company.complete()
    assert (done.retired, done.written, set(candidates(company))) == (2, 0, before)


def test_a_run_that_fails_midway_says_so_and_can_be_repeated(company, monkeypatch):
    hold, calls = store.Anchors.hold, iter(range(1000))

    def drop_the_connection(*arguments):
        if next(calls) == 2:
            raise EngineError("The connection dropped.")
        return hold(*arguments)

    monkeypatch.setattr(store, "_ROWS_A_TRANSACTION", 2)
    monkeypatch.setattr(store.Anchors, "hold", drop_the_connection)
    with pytest.raises(EngineError):
        company.complete(yes=True)
    (failed,), partial = company.runs.list(), len(candidates(company))
    assert (failed.status, failed.error, failed.written) == (
        "failed",
        "The connection dropped.",
        partial,
    )
    done = company.complete()
    assert 0 < done.unchanged == partial < done.candidates == len(candidates(company))


@pytest.mark.parametrize(
    "graph",
    [
        "CREATE (:A {id: 1})-[:R]->(:A {id: 2})",
        "CREATE (a {id: 1})-[:R]->(a)",
        "CREATE (r:A {id: 0}) FOREACH (n IN range(1, "
        "30) | CREATE (r)-[:R]->(:A {id: n})-[:R]->(:A {id: -n}))",
    ],
    ids=["one edge", "one loop", "a tree"],
)
def test_tiny_graphs_work(engine, graph):
    engine.cypher(graph, write=True)
    done = engine.complete(EVERYTHING, yes=True)
    assert done.queries
    assert engine.cypher(
        "MATCH ()-[p:PREDICTED]->() WHERE 0 <= p.probability <= 1 RETURN count(p) AS n"
    ) == [{"n": done.written}]


def test_the_few_who_lack_a_home_are_not_claimed_by_every_town(company):
    company.cypher("MATCH (p {id: 1})-[r:LIVES_IN]->() DELETE r", write=True)
    done = company.complete(Completion(["LIVES_IN"], dry_run=True))
    assert done.queries == 60  # the people's
    assert [one.tail for one in done.changes if one.head == "Person:1"] == ["City:c0"]
