import csv
import io
from contextlib import contextmanager
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine import (
    Completion,
    ConfirmationNeeded,
    Engine,
    InputError,
    ModelChoice,
    Reporter,
    Selection,
)
from engine.store import export, loading
from tests.awkward import AWKWARD, words
from tests.graphs import users_data
from tests.snapshots import facts_in


def keys_in(snapshot):
    return set(snapshot.nodes.table["key"].to_pylist())


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@settings(max_examples=12)
@given(st.lists(st.tuples(words, words, words), min_size=1, max_size=12))
def test_triples_survive_load_and_ingest(engine, write, facts):
    engine.cypher("MATCH (n) DETACH DELETE n", write=True)
    path = write("facts.csv", as_csv([("head", "relation", "tail"), *facts]))
    assert engine.load(path).new_edges == len(set(facts))
    again = engine.load(path, yes=True)
    assert (again.new_nodes, again.new_edges, again.edges) == (0, 0, len(set(facts)))
    assert facts_in(engine.snapshot()) == set(facts)


@settings(max_examples=3)
@given(st.lists(words, min_size=9, max_size=9, unique=True))
def test_text_survives_write_back_and_review(engine, write, texts):
    engine.cypher("MATCH (n) DETACH DELETE n", write=True)
    label, key, relation, *ids = texts
    label, key = label.replace(";", ""), f"{key}!"  # a semicolon would part two labels
    facts = {(f"{label}:{a}", relation, f"{label}:{b}") for a, b in pairwise(ids)}
    engine.load(
        write("n.csv", as_csv([(f"{key}:ID", ":LABEL"), *((one, label) for one in ids)])),
        write(
            "e.csv",
            as_csv(
                [(":START_ID", ":END_ID", ":TYPE"), *((*two, relation) for two in pairwise(ids))]
            ),
        ),
    )
    engine.ingest(keys=[f"{label}.{key}"])
    engine.complete(Completion(min_probability=0), model=ModelChoice("structure"), yes=True)
    best = engine.review.undecided()[0]
    engine.review.accept(best.id)
    assert (best.head, relation, best.tail) not in facts
    assert facts_in(engine.snapshot()) == {*facts, (best.head, relation, best.tail)}
    engine.review.revert(best.id)


@pytest.mark.parametrize("name", AWKWARD)
def test_labels_types_and_properties_stay_text(engine, write, name):
    nodes = write("nodes.csv", as_csv([[f"{name}:ID", ":LABEL"], ["x", name], ["y", name]]))
    engine.load(
        nodes, write("edges.csv", as_csv([[":START_ID", ":END_ID", ":TYPE"], ["x", "y", name]]))
    )
    engine.ingest(Selection(include_labels=[name], include_types=[name]), keys=[f"{name}.{name}"])
    assert facts_in(engine.snapshot()) == {(f"{name}:x", name, f"{name}:y")}


def test_names_describe_loaded_nodes_and_add_none(engine, write):
    engine.load(
        write("f.tsv", "1\tr\t2\n"), names=write("n.tsv", "1\tAda\tA countess\n9\tNobody\n")
    )
    engine.load(write("g.tsv", "1\tr\t3\n"), names=write("n.tsv", "2\tBo\n"), yes=True)
    assert [
        row["n"]["properties"] for row in engine.cypher("MATCH (n:Entity) RETURN n ORDER BY n.key")
    ] == [
        {"key": "1", "name": "Ada", "description": "A countess"},
        {"key": "2", "name": "Bo"},
        {"key": "3", "name": "3"},
    ]


def test_parallel_edges_that_differ_are_kept_once(engine, write):
    edges = write("e.csv", ":START_ID,:END_ID,:TYPE,n:float\n1,2,R,NaN\n1,2,R,2\n1,2,R,2\n")
    files = write("n.csv", ":ID\n1\n2\n"), edges
    assert [engine.load(*files, yes=True).new_edges for _ in range(2)] == [2, 0]
    assert engine.ingest().edges == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("bad.tsv", "a\tr\tb\nbroken\n", "line 2"),
        ("bad.cypher", "CREATE (:A);\nCREAT (:B);", "line 2: Neo4j rejected"),
        ("bad.cypher", "CREATE (:A);\nUNWIND [0] AS n CREATE (:B {x: 1 / n});", "line 2: .* zero"),
    ],
)
def test_a_bad_file_loads_nothing(engine, write, name, content, cause):
    with pytest.raises(InputError, match=cause):
        engine.load(write("good.tsv", "a\tr\tb\n"), write(name, content))
    assert users_data(engine) == []


def test_a_script_may_mix_schema_and_batches(engine, write):
    script = """CREATE CONSTRAINT FOR (a:Account) REQUIRE a.iban IS UNIQUE;
    UNWIND range(1, 3) AS n CALL (n) { CREATE (:Account {iban: 'x' + n, id: n}) } IN TRANSACTIONS;
    MATCH (a {id: 1}), (b {id: 2}) CREATE (a)-[:PAID]->(b)"""
    assert engine.load(write("s.cypher", script)).nodes == 3
    assert [(c.key, c.reason) for c in engine.ingest().labels] == [(("iban",), "constraint")]


def test_a_script_that_fails_late_can_be_run_again_or_says_what_lasts(engine, write):
    schema, bad = (
        "CREATE CONSTRAINT FOR (b:Bill) REQUIRE b.n IS UNIQUE;\n",
        "CREATE (:Bill {n: 1});\n",
    )
    with pytest.raises(InputError, match=r"line 3: (?!.*committed)"):
        engine.load(write("s.cypher", schema + bad + bad))
    assert users_data(engine) == []
    with pytest.raises(InputError, match=r"line 3: .* up to .*line 1 was committed"):
        engine.load(write("s.cypher", bad + schema + bad))
    assert len(users_data(engine)) == 1


def test_a_load_that_stops_midway_is_finished_by_another(engine, server, write, monkeypatch):
    class Interrupting(Reporter):
        @contextmanager
        def task(self, description, total=None):
            def advance(_):
                if engine.cypher("MATCH ()-[r]->() RETURN r LIMIT 1"):
                    raise KeyboardInterrupt

            yield advance

    monkeypatch.setattr(loading, "_ROWS_A_TRANSACTION", 1)
    facts = {(str(n), "r", str(n + 1)) for n in range(8)}
    path = write("f.csv", as_csv(facts))
    with Engine(server, reporter=Interrupting()) as first, pytest.raises(KeyboardInterrupt):
        first.load(path)
    assert 0 < engine.load(path, yes=True).new_edges < 8
    assert facts_in(engine.snapshot()) == facts


def test_loading_into_a_users_data_needs_agreement(company, write):
    before = users_data(company)
    with pytest.raises(ConfirmationNeeded):
        company.load(write("f.tsv", "a\tr\tb\n"))
    assert users_data(company) == before


def test_keys_and_names_are_worked_out_and_remembered(company, server):
    chosen = {choice.label: (*choice.key, choice.name) for choice in company.ingest().labels}
    assert chosen == {"Person": ("id", "name"), "Team": ("code", "title"), "City": ("name", "name")}
    company.ingest(keys=["Person.name"], names=["Team.code"])
    company.cypher("MATCH (c:City) SET c.id = 'new ' + c.name, c:Place", write=True)
    with Engine(server) as later:
        nodes = later.snapshot().nodes
    assert {"Person:p7", "City:c1"} <= set(nodes.table["key"].to_pylist())
    assert nodes.name(nodes.find("Team:t3")) == "t3"


def test_a_surname_is_joined_to_a_first_name(engine):
    def names(**options):
        engine.ingest(**options)
        return set(engine.snapshot().nodes.table["name"].to_pylist())

    engine.cypher(
        """CREATE (a:Person {id: 1, name: 'Jack', surname: 'Powell', job: 'cook'}),
        (:Person {id: 2, name: 'Jack Hill', surname: 'Hill'}), (:Person {id: 3, name: 'Cher'}),
        (:Person {id: 4, surname: 'Moss'}),
        (a)-[:KNOWS]->(:Clerk {id: 1, title: 'Dr', firstName: 'Ada', last_name: 'King'})""",
        write=True,
    )
    assert names() == {"Jack Powell", "Jack Hill", "Cher", "Moss", "Ada King"}
    assert names(names=["Person.name"]) == names() == {"Jack", "Jack Hill", "Cher", "4", "Ada King"}
    assert "Jack cook" in names(names=["Person.name+job"])
    with pytest.raises(InputError, match="no Person property 'trade'"):
        names(names=["Person.name+trade"])


def test_untidy_nodes_all_get_a_key(engine):
    engine.cypher("CREATE CONSTRAINT FOR (s:Seat) REQUIRE (s.row, s.place) IS UNIQUE", write=True)
    engine.cypher(
        """CREATE (a:Country {code: 'AF'})-[:IN]->(b:Continent {code: 'AF'}),
        (a)-[:IN]->(b),
        (a)-[:SELF]->(a),
        (:Seat {row: 1, place: 'A', name: ['Aisle', 'Gang'], sold: date('2020-01-01')})-[:IN]->(a),
        ()-[:IN]->(a), (:Event {tags: [1]})-[:IN]->(a),
        (:Twin {name: 'x'})-[:IN]->(:Twin {name: 'x'})""",
        write=True,
    )
    ingested, snapshot = engine.ingest(), engine.snapshot()
    assert (ingested.nodes, ingested.edges, len(keys_in(snapshot))) == (7, 6, 7)
    assert ingested.unstable == {"": 1, "Event": 1, "Twin": 2}
    assert {"Country:AF", "Continent:AF"} < keys_in(snapshot)
    assert snapshot.nodes.key(snapshot.nodes.find("Aisle")) == "Seat:1|A"


def test_a_selection_is_remembered_until_changed(company):
    company.ingest(Selection(exclude_labels=["City"], exclude_types=["KNOWS"]))
    company.cypher(
        "MATCH (t:Team {code: 't0'}) CREATE (:Person {id: 99})-[:MEMBER_OF]->(t)", write=True
    )
    assert (company.snapshot().relations, company.snapshot().adjacency.edges) == (["MEMBER_OF"], 61)
    company.ingest(Selection(include_types=["MEMBER_OF", "BASED_IN"], around=["p7"], hops=2))
    assert keys_in(company.snapshot()) == {
        "Team:t1",
        "City:c1",
        *(f"Person:{n}" for n in range(5, 10)),
    }
    assert company.ingest(Selection()).nodes == 79


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"selection": Selection(include_labels=["Persn"])},
            "no label 'Persn'; did you mean 'Person'",
        ),
        ({"selection": Selection(include_types=["PREDICTED"])}, "never read as facts"),
        ({"selection": Selection(include_labels=["City"])}, "no relationships"),
        ({"selection": Selection(around=["nobody"])}, "no node 'nobody'"),
        ({"keys": ["Person.nam"]}, "did you mean 'name'"),
        ({"keys": ["Person"]}, "names no property"),
    ],
)
def test_a_refused_ingest_changes_nothing(company, options, cause):
    before = company.ingest().snapshot
    with pytest.raises(InputError, match=cause):
        company.ingest(**options)
    assert company.ingest().snapshot == before


def test_an_edit_that_keeps_the_counts_is_noticed(company):
    before = company.snapshot()
    assert company.snapshot() is before
    company.cypher(
        "MATCH (p {id: 1})-[r:LIVES_IN]->(), (c {name: 'c5'}) DELETE r CREATE (p)-[:LIVES_IN]->(c)",
        write=True,
    )
    assert company.snapshot(refresh=False) is before
    assert facts_in(company.snapshot()) - facts_in(before) == {("Person:1", "LIVES_IN", "City:c5")}


def test_a_node_replaced_during_ingest_lends_no_edges(company, monkeypatch):
    read_nodes = export.read_nodes

    def then_replace(*arguments):
        nodes = read_nodes(*arguments)
        company.cypher("MATCH (p:Person {id: 1}) SET p.id = 1000", write=True)
        return nodes

    monkeypatch.setattr(export, "read_nodes", then_replace)
    facts = facts_in(company.snapshot())
    assert len(facts) > 300
    assert not [fact for fact in facts if "Person:1" in fact]


def test_the_graph_as_pyg_data(company):
    data, snapshot = company.pyg(), company.snapshot()
    assert data.validate()
    assert (data.num_nodes, data.num_edges) == (78, 2 * snapshot.adjacency.edges)
    stored = data.edge_type % 2 == 0
    triples = zip(
        data.edge_index[0, stored],
        data.edge_type[stored] // 2,
        data.edge_index[1, stored],
        strict=True,
    )
    assert [list(map(int, triple)) for triple in triples] == snapshot.adjacency.facts().tolist()
