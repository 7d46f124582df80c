"""`engine serve` under load, and its review queue with a million candidates."""

import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from engine import Completion, Filters
from engine.files.datasets import facts_in
from scripts.benchmark.bench import Bench, report, seconds

CLIENTS, MINUTES = 16, 10


class Served:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        printed, self.process = json.loads(process.stdout.readline()), psutil.Process(process.pid)
        self.connect = partial(HTTPConnection, printed["url"].removeprefix("http://"))
        self._headers = {
            "Authorization": f"Bearer {printed['token']}",
            "Content-Type": "application/json",
        }

    def call(self, connection: HTTPConnection, path: str, body: Any = None) -> int:
        connection.request(
            "POST" if body else "GET", path, body and json.dumps(body), self._headers
        )
        response = connection.getresponse()
        response.read()
        return response.status


@contextmanager
def served() -> Iterator[Served]:
    command = [Path(sys.executable).with_name("engine"), "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Served(process)
        finally:
            process.kill()


def load(bench: Bench) -> None:
    """Each client asks for one end of a random test triple, and again as soon as it is answered."""
    folder = bench.folder("fb15k-237")
    with bench.loaded(folder / "train.tsv.gz") as engine:
        nodes = set(engine.snapshot().nodes.table["key"].to_pylist())
    queries = [
        {end: node, "relation": relation}
        for head, relation, tail in facts_in(folder, "test")
        for end, node in (("head", head), ("tail", tail))
        if node in nodes
    ]

    def client(seed: int, until: float) -> list[tuple[float, int]]:
        rng, calls = random.Random(seed), []
        with closing(server.connect()) as connection:
            while (started := time.monotonic()) < until:
                status = server.call(connection, "/predict", rng.choice(queries))
                calls.append((time.monotonic() - started, status))
        return calls

    with served() as server, ThreadPoolExecutor(CLIENTS) as pool:
        with closing(server.connect()) as connection:
            server.call(connection, "/predict", queries[0])  # which waits for the calibration
        for minute in range(MINUTES):
            seeds = range(minute * CLIENTS, (minute + 1) * CLIENTS)
            calls = np.concatenate(
                list(pool.map(partial(client, until=time.monotonic() + 60), seeds))
            )
            report(
                f"minute {minute + 1}",
                a_second=len(calls) / 60,
                median=np.median(calls[:, 0]),
                p99=np.quantile(calls[:, 0], 0.99),
                errors=int((calls[:, 1] != 200).sum()),
                megabytes=server.process.memory_info().rss >> 20,
            )


def queue(bench: Bench) -> None:
    options = Completion((), Filters(top=100), 0, limit=1_000_000, max_queries=13_000)
    with bench.loaded(bench.folder("fb-v4") / "graph.tsv.gz") as engine:
        written, graph = engine.complete(options).written, engine.overview()
        engine.cypher("CALL db.awaitIndexes()")
        node = engine.review.undecided(limit=1)[0].head
    with served() as server, closing(server.connect()) as connection:
        for name, query in {
            "first": "",
            "again": "",
            "by relation": f"&relation={graph.relations[0]}",
            "by node": f"&node={node}",
            "by a label that none has": "&label=None",
        }.items():
            taken = seconds(partial(server.call, connection, f"/candidates?limit=100{query}"))
            report(f"queue {name}", candidates=written, seconds=taken)
