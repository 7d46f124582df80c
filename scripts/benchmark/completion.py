"""`complete` and `predict` as users run them."""

import json
import subprocess
import sys
from functools import partial

from engine import Completion
from engine.files.tables import TRIPLES, read_table
from scripts.benchmark.bench import Bench, command, report, seconds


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


def complete(bench: Bench) -> None:
    """From the start of the process, with no snapshot or calibration yet."""
    for name, file in (("fb-v4", "graph.tsv.gz"), ("fb15k-237", "train.tsv.gz")):
        bench.loaded(bench.folder(name) / file).close()
        taken = seconds(partial(command, "complete"))
        run = json.loads(command("runs", "list", "--json").splitlines()[0])
        report(f"{name} complete", seconds=taken, queries=run["queries"], written=run["written"])


def latency(bench: Bench) -> None:
    report("--help", seconds=seconds(partial(command, "--help"), 9))
    with bench.loaded(bench.data / "neo4j" / "movies" / "movies.cypher.gz") as engine:
        query = "Tom Hanks", "ACTED_IN"
        in_process = seconds(partial(engine.predict, *query), 51)
    torch = seconds(partial(subprocess.check_call, [sys.executable, "-c", "import torch"]), 5)
    cli = seconds(partial(command, "predict", *query), 5)
    report("predict on Movies", command=cli, import_torch=torch, python_api=in_process)
