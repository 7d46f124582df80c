import socket
import subprocess
import sys

import pytest

from engine import Engine
from tests.graphs import candidates


def test_the_main_job(engine, terminal, write):
    families = "".join(f"a{n}\tPARENT\tb{n}\nb{n}\tPARENT\tc{n}\n" for n in range(40))
    facts = write(
        "facts.tsv", families + "".join(f"a{n}\tGRANDPARENT\tc{n}\n" for n in range(1, 40))
    )
    loading = terminal("load", facts, "--json")
    assert "Loading into database 'neo4j' at bolt://" in loading.err
    assert (loading.rows[0]["nodes"], loading.rows[0]["edges"]) == (120, 119)
    assert terminal("ingest", "--json").rows[0].keys() >= {
        "snapshot",
        "nodes",
        "edges",
        "relations",
        "seconds",
    }
    (prediction,) = terminal("predict", "a0", "GRANDPARENT", "--top", 1, "--json").rows
    assert (prediction["tail"], [c["key"] for c in prediction["candidates"]]) == (None, ["c0"])
    assert terminal("complete").refused(2, "--yes")
    (done,) = terminal("complete", "--yes", "--json").rows
    assert done["written"] == len(candidates(engine)) > 0
    assert (
        terminal("runs", "show", done["run"], "--json").rows
        == terminal("runs", "list", "--json").rows
    )
    (best,) = terminal("cypher", "--named", "top", "--param", "limit=1", "--json").rows
    assert (best["head"], best["relation"], best["tail"]) == ("a0", "GRANDPARENT", "c0")
    assert terminal("evaluate", "--json").rows[0].keys() >= {"mrr", "hits@1", "hits@10", "queries"}


def test_every_command_has_a_readable_form(company, terminal):
    for arguments, expected in [
        (["ingest"], "Person  id"),
        (["predict", "?", "LIVES_IN", "c2"], "(?)-[LIVES_IN]->(c2)"),
        (["predict", "p1", "LIVES_IN", "c0"], "already in the graph"),
        (["complete", "--dry-run"], "Dry run"),
        (["complete", "-y"], "added"),
        (["runs", "list"], "done"),
        (["evaluate"], "hits@10"),
        (["train", "structure", "--steps", 1], "structure.safetensors"),
        (["cypher", "RETURN '\u001b[2J[red]' AS name"], "\\x1b[2J[red]"),
    ]:
        outcome = terminal(*arguments)
        assert outcome.status == 0
        assert expected in outcome.out


def test_every_named_query_finds_candidates(company, terminal):
    company.complete(yes=True)
    for name in Engine.named_queries():
        assert terminal(
            "cypher", "--named", name, *["--param=node=p0"] * (name == "about"), "--json"
        ).rows


def test_a_batch_goes_on_past_bad_rows(company, terminal, write):
    queries = write("q.tsv", "p0\tLIVES_IN\t?\nnobody\tKNOWS\t?\nbroken\n?\tLIVES_IN\tc2\n")
    outcome = terminal("predict", "--queries", queries, "--json")
    assert outcome.status == 2
    assert ["error" in row for row in outcome.rows] == [False, True, True, False]
    assert "line 3" in outcome.rows[2]["error"]


def test_cypher_is_read_only_and_gives_plain_json(engine, terminal):
    assert terminal("cypher", "CREATE (:X)").refused(2, "--write")
    query = "CREATE (x:X {on: date('2020-01-02'), n: $n, s: $s}) RETURN x, 0.0 / 0.0 AS nan"
    assert terminal(
        "cypher", query, "--write", "--param", "n=7", "--param", "s=007", "--json"
    ).rows == [
        {
            "x": {"labels": ["X"], "properties": {"on": "2020-01-02", "n": 7, "s": "007"}},
            "nan": "NaN",
        }
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["predict", "p100", "KNOWS"], ["no node 'p100'", "'p10'"]),
        (["predict", "p0", "KNOW"], ["no relation", "KNOWS"]),
        (["predict", "p0"], ["HEAD and RELATION"]),
        (["predict", "p0", "KNOWS", "--top", 0], ["from 1"]),
        (["complete", "-y", "--relation", "LIKES"], ["no relation"]),
        (["complete", "-y", "--unless", "LIKES"], ["no relationship type"]),
        (["complete", "--output", "c.xlsx"], [".csv"]),
        (["complete", "--output", "nowhere/c.csv"], ["Cannot write"]),
        (["complete", "--graph", "../up"], ["cannot name a graph"]),
        (["load", "absent.tsv"], ["Cannot read absent.tsv"]),
        (["cypher", "MATCH"], ["Neo4j rejected"]),
        (["cypher", "--named", "best"], ["no named query"]),
        (["evaluate", "--dataset", "nowhere"], ["no `test` triples"]),
        (["train", "structur"], ["structure"]),
        (["runs", "show", "1"], ["no run"]),
    ],
)
def test_bad_input_gets_one_sentence(company, terminal, arguments, words):
    assert terminal(*arguments).refused(2, *words)
    assert not candidates(company)
    assert not company.runs.list()


def test_an_empty_graph(engine, terminal):
    assert terminal("complete", "--yes").refused(2, "empty")


def test_a_bad_connection_gets_one_sentence(terminal, monkeypatch, home):
    monkeypatch.setenv("NEO4J_DATABASE", "absent")
    assert terminal("ingest").refused(1, "no database 'absent'")
    monkeypatch.setenv("NEO4J_PASSWORD", "not-the-password")
    assert terminal("ingest").refused(1, "refused the login")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NEO4J_URI", f"neo4j://127.0.0.1:{closed.getsockname()[1]}")
        assert terminal("ingest").refused(1, "Cannot reach")
    monkeypatch.setenv("NEO4J_URI", "localhost:7474")
    assert terminal("ingest").refused(2, "not a Neo4j address")
    monkeypatch.delenv("NEO4J_URI")
    assert terminal("ingest").refused(2, "NEO4J_URI is not")
    assert not home.exists()


def test_starting_imports_nothing_heavy():
    probe = (
        "import sys, engine.cli.main; "
        "print(*{'torch', 'numpy', 'neo4j', 'sqlalchemy'} & set(sys.modules))"
    )
    assert (
        subprocess.run(
            [sys.executable, "-c", probe], capture_output=True, check=True
        ).stdout.strip()
        == b""
    )
