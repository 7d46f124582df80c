"""Review, undo and purge."""

import pytest

from engine import Completion, Engine, InputError, ModelChoice
from tests.graphs import COMPANY, candidates, users_data
from tests.test_complete import during_the_run

FIRST, SECOND = ("p0", "LIVES_IN", "c0"), ("p10", "LIVES_IN", "c2")
FACTS = (
    "MATCH (a)-[r]->(b) WHERE r.accepted_by IS NOT NULL RETURN a.name AS head, r, b.name AS tail"
)


@pytest.fixture
def ids(company):
    company.complete(yes=True)
    return {fact: edge["id"] for fact, edge in candidates(company).items()}


def test_the_queue_is_likeliest_first(company, ids):
    queue = company.review.undecided(limit=1000)
    assert {(c.head_name, c.relation, c.tail_name): c.id for c in queue}.items() >= {
        FIRST: ids[FIRST]
    }.items()
    assert [c.probability for c in queue] == sorted(
        (p["probability"] for p in candidates(company).values()), reverse=True
    )
    assert {c.relation for c in company.review.undecided(relations=["LIVES_IN"], limit=3)} == {
        "LIVES_IN"
    }


def test_accepting_makes_one_fact_with_its_provenance_and_can_be_reverted(company, ids):
    before = users_data(company)
    decisions = [
        company.review.accept(ids[FIRST], ids[FIRST], by="kim", note="Checked.") for _ in range(2)
    ]
    assert decisions[0] == decisions[1] == company.review.decided()
    (fact,) = company.cypher(FACTS)
    assert (fact["head"], fact["r"]["type"], fact["tail"]) == FIRST
    assert (
        fact["r"]["properties"].items()
        >= {
            "accepted_by": "kim",
            "predicted_id": ids[FIRST],
            "predicted_model": "auto",
        }.items()
    )
    assert FIRST not in candidates(company)
    company.review.revert(ids[FIRST])
    assert (users_data(company), company.review.decided()) == (before, [])
    company.complete()
    assert FIRST in candidates(company)


def test_a_fact_that_the_user_made_is_neither_doubled_nor_reverted(company, ids):
    company.cypher("MATCH (p {id: 0}), (c {name: 'c0'}) CREATE (p)-[:LIVES_IN]->(c)", write=True)
    before = users_data(company)
    company.review.accept(ids[FIRST])
    assert users_data(company) == before
    company.review.revert(ids[FIRST])
    assert users_data(company) == before


def test_a_decided_candidate_never_comes_back(company, ids):
    company.review.reject(ids[FIRST])
    company.review.accept(ids[SECOND], as_type="a `type`")
    assert company.cypher(FACTS)[0]["r"]["type"] == "a `type`"
    company.ingest(keys=["Person.name"])
    company.complete(Completion(min_probability=0), model=ModelChoice(exact=True))
    assert not {FIRST, SECOND} & set(candidates(company))
    assert "c0" not in [c.name for c in company.predict("p0", "LIVES_IN").candidates]


def test_a_rejection_during_a_run_holds(company, ids, monkeypatch, tmp_path):
    company.purge()
    (tmp_path / "no.csv").write_text("Person:0,LIVES_IN,City:c0,Rejected\n")
    during_the_run(monkeypatch, lambda: company.review.import_(tmp_path / "no.csv"))
    assert company.complete().written == len(ids) - 1
    assert FIRST not in candidates(company)


def test_a_bad_decision_decides_nothing(company, ids):
    company.review.reject(ids[SECOND])
    for others, cause in ((["nonsense"], "no candidate"), ([ids[SECOND]], "already rejected")):
        with pytest.raises(InputError, match=cause):
            company.review.accept(ids[FIRST], *others)
    assert (company.cypher(FACTS), len(company.review.decided())) == ([], 1)


def test_accepted_facts_are_never_evaluation_targets(company):
    company.complete(Completion(["KNOWS"], min_probability=0), yes=True)
    before = company.evaluate().queries
    company.review.accept(*(c.id for c in company.review.undecided(limit=200)))
    assert company.evaluate().queries == before


@pytest.mark.parametrize("name", ["decisions.csv", "decisions.parquet"])
def test_decisions_survive_a_reload(company, ids, server, tmp_path, name):
    company.review.accept(ids[FIRST], note='=HYPERLINK("x"), "quoted"\nand more')
    company.review.reject(ids[SECOND], note="'-1")
    exported, facts = company.review.export(tmp_path / name), company.cypher(FACTS)
    company.cypher("MATCH (n) DETACH DELETE n", write=True)
    company.cypher(COMPANY, write=True)
    with Engine(server, home=tmp_path / "elsewhere") as other:
        for _ in range(2):
            other.review.import_(tmp_path / name)
        assert other.review.decided() == exported
        other.complete(yes=True)
    assert [(f["head"], f["tail"]) for f in company.cypher(FACTS)] == [
        (f["head"], f["tail"]) for f in facts
    ]
    assert SECOND not in candidates(company)


def test_undo_puts_back_every_property(company):
    company.complete(Completion(["LIVES_IN"], min_probability=0), yes=True)
    company.cypher("MATCH (p {id: 3})-[r:LIVES_IN]->() DELETE r", write=True)
    before, data = candidates(company), users_data(company)
    done = company.complete()
    assert done.added and done.changed and done.retired
    undone = company.runs.undo(done.run)
    assert (undone.removed, undone.reverted, undone.restored) == (
        done.added,
        done.changed,
        done.retired,
    )
    assert (candidates(company), users_data(company)) == (before, data)
    with pytest.raises(InputError, match="already undone"):
        company.runs.undo(done.run)
    company.runs.undo(company.runs.list()[-1].run)
    assert not candidates(company)


def test_undo_brings_back_nothing_that_has_become_a_fact(company, ids):
    done = company.complete(Completion(min_probability=1))
    company.cypher("MATCH (p {id: 0}), (c {name: 'c0'}) CREATE (p)-[:LIVES_IN]->(c)", write=True)
    company.runs.undo(done.run)
    assert set(candidates(company)) == set(ids) - {FIRST}


def test_purge_removes_only_what_the_engine_added(company, ids):
    company.review.accept(ids[FIRST])
    company.cypher(
        "MATCH (a {id: 1}), (b {id: 50}) CREATE (a)-[:PREDICTED {by: 'another tool'}]->(b)",
        write=True,
    )
    before = users_data(company)
    assert company.purge().removed == len(ids) - 1
    assert (list(candidates(company).values()), users_data(company)) == (
        [{"by": "another tool"}],
        before,
    )
    assert company.cypher("SHOW INDEXES YIELD name WHERE name STARTS WITH 'engine'") == []


def test_the_commands(company, ids, terminal, tmp_path):
    first, second = terminal("review", "list", "--limit", 2, "--json").rows
    assert first.keys() >= {"id", "head", "relation", "tail", "probability"}
    for arguments in [
        ("review", "accept", first["id"], "--as", "GUESSED"),
        ("review", "reject", second["id"], "--note", "No."),
        ("review", "export", tmp_path / "d.csv"),
        ("review", "revert", second["id"]),
        ("review", "import", tmp_path / "d.csv"),
        ("runs", "undo", company.runs.list()[0].run),
    ]:
        assert terminal(*arguments).status == 0
    assert [row["decision"] for row in terminal("review", "list", "--decided", "--json").rows] == [
        "rejected",
        "accepted",
    ]
    assert terminal("purge", "--json").rows == [{"removed": 0}]
