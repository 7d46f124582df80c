"""What `complete` finds, and what a tick and a start cost."""

import subprocess
import sys
from functools import partial

from engine import Completion, Engine
from engine.files.tables import TRIPLES, read_table
from scripts.benchmark.bench import Bench, command, report, seconds

TICK_QUERIES = 60_000
_TAKE = """
MATCH (a)-[r]->(b) WITH a, r, b, type(r) AS type ORDER BY id(r) * 2654435761 % 1000003 LIMIT $count
DELETE r RETURN elementId(a) AS head, type, elementId(b) AS tail
"""
_PUT_BACK = """
UNWIND $edges AS edge MATCH (a), (b) WHERE elementId(a) = edge.head AND elementId(b) = edge.tail
CREATE (a)-[:$(edge.type)]->(b)
"""


def coverage(bench: Bench) -> None:
    """How many held-out edges a tenth of the queries finds, against all of them."""
    for name in ("fb-v1", "nell-v2"):
        folder = bench.folder(name)
        hidden = {tuple(fact) for _, fact in read_table(folder / "test.tsv.gz", TRIPLES)}
        with bench.loaded(folder / "graph.tsv.gz") as engine:
            graph = engine.ingest()
            everything, found = 2 * graph.nodes * graph.relations, {}
            for share, queries in (("all", everything), ("tenth", everything // 10)):
                options = Completion(
                    min_probability=0, limit=10**8, max_queries=queries, dry_run=True
                )
                hits = [
                    c
                    for c in engine.complete(options).changes
                    if (c.head, c.relation, c.tail) in hidden
                ]
                found[f"{share}_in_top_10"] = len(hits)
                found[f"{share}_by_default"] = sum(
                    c.probability >= Completion.min_probability for c in hits
                )
        report(f"{name} coverage", queries=everything, hidden=len(hidden), **found)


def start(_: Bench) -> None:
    """What every command pays before it does anything."""
    torch = partial(subprocess.check_call, [sys.executable, "-c", "import torch"])
    report("start", help=seconds(partial(command, "--help"), 9), import_torch=seconds(torch, 3))


def ticks(bench: Bench) -> None:
    """A tick after a thousandth of the edges arrive, against a full run of the same graph."""
    options = Completion(max_queries=TICK_QUERIES)
    graphs = {
        "POLE": bench.example("pole"),
        "fb15k-237": [bench.folder("fb15k-237") / "train.tsv.gz"],
    }
    for name, files in graphs.items():
        with bench.loaded(*files) as engine:
            taken = engine.cypher(_TAKE, {"count": engine.ingest().edges // 1000}, write=True)
            engine.schedules.add(name, "0 0 1 1 *", options)
            _tick(engine, name)
            engine.cypher(_PUT_BACK, {"edges": taken}, write=True)
            tick, ticked = seconds(partial(_tick, engine, name)), _candidates(engine)
            run = engine.runs.list()[0]
            full, exact = seconds(partial(engine.complete, options)), _candidates(engine)
            engine.schedules.remove(name)
        report(
            f"{name} tick",
            edges_added=len(taken),
            queries=run.queries,
            written=run.written,
            seconds=tick,
            full_run=full,
            share=tick / full,
            candidates=len(ticked),
            also_in_the_full_run=len(ticked & exact) / len(ticked),
            of_the_full_runs=len(ticked & exact) / len(exact),
        )


def _tick(engine: Engine, name: str) -> None:
    engine.schedules.run(name)
    (run,) = engine.work()
    assert run.status == "done", run.error


def _candidates(engine: Engine) -> set[str]:
    return {row["id"] for row in engine.cypher("MATCH ()-[p:PREDICTED]->() RETURN p.id AS id")}
