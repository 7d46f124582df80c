"""Every feature through the command line, Python and HTTP, on generated power-law graphs."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from engine import Completion, Engine, ModelChoice, Training
from scripts.benchmark.bench import Bench, measured, report, seconds, write_tables
from scripts.benchmark.server import served

QUERIES, STEPS, SAMPLE = 5000, 20, 200
BATCH = [(f"node {n}", "link 0", "?") for n in range(500, 600)]
REPEATED = ("predict", "100 predictions", "ask")  # in a process that has done it before
QUESTION = "What is the link 0 of node 500?"


def power_law(bench: Bench, edges: int, relations: int, skew: float = 2) -> Path:
    """Ten edges a node. A few nodes and types have most of them, and a fifth are answered by
    an edge of the next type, so that there is something to find."""
    rng, nodes, folder = np.random.default_rng(0), edges // 10, bench.scratch / f"generated-{edges}"
    facts = (rng.random((edges, 3)) ** [1.5, skew, 3] * [nodes, relations, nodes]).astype(np.int32)
    facts[: edges // 6] = facts[-(edges // 6) :, ::-1]
    facts[: edges // 6, 1] ^= 1
    keys, names = [f"node {n}" for n in range(nodes)], [f"link {n}" for n in range(relations)]
    write_tables(folder, keys, names, {"train": facts})
    return folder / "train.parquet"


def features(bench: Bench) -> None:
    """Each step follows the last, so only `first predict` pays for the fit to the graph."""
    for edges, relations in ((10_000, 20), (300_000, 20)):
        file, batch = power_law(bench, edges, relations), bench.scratch / "queries.tsv"
        batch.write_text("\n".join(map("\t".join, BATCH)))
        with bench.emptied() as engine:
            engine.cypher("RETURN 1")
            commands = {
                "load": ["load", file],
                "ingest": ["ingest"],
                "first predict": ["predict", "node 500", "link 0"],
                "predict": ["predict", "node 501", "link 0"],
                "100 predictions": ["predict", "--queries", batch],
                "complete": ["complete", "--max-queries", QUERIES, "--min-probability", 0],
                "evaluate": ["evaluate", "--sample", SAMPLE],
                "train": ["train", "structure", "--steps", STEPS, "--name", "timed"],
                "ask": ["ask", QUESTION],
            }
            by_command = {name: measured(*words)["seconds"] for name, words in commands.items()}
            by_request = _requests()
            options = Completion(min_probability=0, max_queries=QUERIES)
            engine.schedules.add("timed", "0 0 1 1 *", options)
            _change(engine)
            by_command["tick"] = measured("worker", "--once")["seconds"]
        with bench.emptied() as engine:
            engine.cypher("RETURN 1")
            calls = {
                "load": partial(engine.load, file),
                "ingest": engine.ingest,
                "first predict": partial(engine.predict, "node 500", "link 0"),
                "predict": partial(engine.predict, "node 501", "link 0"),
                "100 predictions": partial(engine.predict_many, BATCH),
                "complete": partial(engine.complete, options),
                "evaluate": partial(engine.quality, sample=SAMPLE),
                "train": partial(engine.train, Training(steps=STEPS, name="timed")),
                "ask": partial(engine.ask, QUESTION),
            }
            by_call = {
                name: _warm(call) if name in REPEATED else seconds(call)
                for name, call in calls.items()
            }
            engine.schedules.add("timed", "0 0 1 1 *", options)
            _change(engine)
            by_call["tick"] = seconds(lambda: list(engine.work()))
        for name, taken in by_command.items():
            others = {"python": by_call[name], "http": by_request.get(name)}
            report(f"{edges:,} edges: {name}", command=taken, **others)


def growth(bench: Bench) -> None:
    for edges in (1_000_000, 10_000_000):
        with bench.emptied() as engine:
            engine.cypher("RETURN 1")
            report(f"{edges:,} load", **measured("load", power_law(bench, edges, 200)))
            report(f"{edges:,} ingest", **measured("ingest"))
            report(f"{edges:,} complete", **measured("complete", "--max-queries", 25_000))
            if edges == 1_000_000:
                tight = measured("complete", "--max-queries", 25_000, "--memory", 2.2, "--seed", 1)
                report(f"{edges:,} complete --memory 2.2", **tight)
            _single_queries(engine, edges)


def many_types(bench: Bench) -> None:
    with bench.loaded(power_law(bench, 100_000, 5000, skew=6)) as engine:
        report("ingest", relations=engine.ingest().relations, **measured("ingest"))
    report("complete", **measured("complete", "--max-queries", QUERIES))


def _requests() -> dict[str, float]:
    ends = [{"head": head, "relation": relation} for head, relation, _ in BATCH]
    bodies = {
        "/predict": ends[1],
        "/predict/many": {"queries": ends},
        "/ask": {"question": QUESTION},
    }
    with served() as server, closing(server.connect()) as connection:

        def call(path: str) -> None:
            assert server.call(connection, path, bodies[path]) == 200

        return dict(zip(REPEATED, (_warm(partial(call, path)) for path in bodies), strict=True))


def _warm(work: Callable[[], object]) -> float:
    seconds(work, 2)
    return seconds(work, 7)


def _single_queries(engine: Engine, edges: int) -> None:
    rng = np.random.default_rng(0)
    heads = engine.snapshot().nodes.texts("key", rng.integers(0, edges // 11, 2000))
    for name in ("auto", "structure"):
        ask = partial(engine.predict, model=ModelChoice(name))
        for head in heads[-50:]:
            ask(head, "link 0")
        cached = [seconds(partial(ask, head, "link 0")) for head in heads[:300]]
        uncached = [seconds(partial(ask, heads[0], f"link {n}")) for n in range(10, 15)]
        started = time.perf_counter()
        engine.predict_many([(head, "link 0", None) for head in heads], model=ModelChoice(name))
        report(
            f"{edges:,} predict with {name}",
            median=np.median(cached),
            p99=np.quantile(cached, 0.99),
            uncached=np.median(uncached),
            in_bulk=(time.perf_counter() - started) / len(heads),
        )


def _change(engine: Engine) -> None:
    """Adds an edge, and queues the tick that will find it."""
    engine.cypher(
        "MATCH (a:Entity {key: 'node 900'}), (b:Entity {key: 'node 901'}) "
        "CREATE (a)-[:`link 0`]->(b)",
        write=True,
    )
    engine.schedules.run("timed")
