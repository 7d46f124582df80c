"""The manual's examples run, and its generated page is current."""

import re
import runpy
import shlex
from pathlib import Path

from engine import ModelChoice

ROOT = Path(__file__).parents[1]
# These would not end, take minutes, start a server of their own or spoil the examples after them.
ONLY_PARSED = {"db", "demo", "load", "mcp", "purge", "serve", "train", "worker"}
PLACEHOLDER = re.compile(r"(ID|RUN|FILE|DIR)(\.\.\.)?")

# Eight troupes of six, each with five films by one director. One actor of each lacks a film.
MOVIES = """
UNWIND range(0, 7) AS t
CREATE (director:Person {name: 'Director ' + t})
WITH t, director, COLLECT {
  UNWIND range(6 * t, 6 * t + 5) AS n RETURN CASE n WHEN 0 THEN 'Tom Hanks' ELSE 'Actor ' + n END
} AS cast
UNWIND range(5 * t, 5 * t + 4) AS m
CREATE (director)-[:DIRECTED]->(movie:Movie {title: 'Film ' + m})
FOREACH (_ IN CASE m % 8 WHEN 1 THEN [] ELSE [1] END | CREATE (director)-[:WROTE]->(movie))
FOREACH (n IN [n IN range(0, 5) WHERE n <> 0 OR m % 5 <> 0] |
  MERGE (actor:Person {name: cast[n]}) CREATE (actor)-[:ACTED_IN]->(movie))
"""


def examples(page):
    """In order: each Cypher block as text, and each `engine` line as its arguments."""
    text = (ROOT / page).read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "cypher":
            yield block
        elif language == "sh":
            for line in re.findall(r"^engine (.*)", block.replace("\\\n", ""), re.MULTILINE):
                yield shlex.split(line, comments=True)


def test_the_examples_run_and_find_something(engine, terminal, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    engine.cypher(MOVIES, write=True)
    engine.complete(model=ModelChoice("structure"), yes=True)
    proposed = engine.review.undecided(relations=["ACTED_IN"])
    engine.review.accept(next(one.id for one in proposed if one.head_name != "Tom Hanks"))

    for page in ("docs/cookbook.md", "README.md"):
        assert {type(example) for example in examples(page)} == {str, list}
        for example in examples(page):
            if isinstance(example, str):
                assert engine.cypher(example), example
            elif example[0] in ONLY_PARSED or any(map(PLACEHOLDER.fullmatch, example)):
                assert terminal(*example, "--help").status == 0, example
            else:
                outcome = terminal(*example, "--json")
                assert outcome.status == 0, (example, outcome)
                assert outcome.rows, example
                for row in outcome.rows:
                    assert all(row.get(field, True) for field in ("candidates", "answers")), row


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "command_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), (
        "run `python scripts/command_reference.py`"
    )


def test_links_lead_to_files():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
