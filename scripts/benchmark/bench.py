"""What the suites share: a scratch home with its own Neo4j, a stopwatch, and a way to report."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from engine import Engine


class Bench:
    def __init__(self, data: Path, peer: str | None, controls: list[str]) -> None:
        self.data, self.peer, self.controls = data, peer, controls
        self._home = tempfile.TemporaryDirectory()
        for name in [name for name in os.environ if name.startswith(("NEO4J_", "ENGINE_LEDGER"))]:
            del os.environ[name]  # the suites empty the database
        self.scratch = Path(self._home.name)
        os.environ["ENGINE_HOME"] = self._home.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        Engine().servers.stop()
        self._home.cleanup()

    def folder(self, name: str) -> Path:
        return next(
            path
            for kind in ("inductive", "transductive")
            for path in self.data.glob(f"{kind}/{name}")
        )

    def loaded(self, *paths: Path) -> Engine:
        """An engine on a database that holds only these files."""
        engine = Engine()
        engine.cypher("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS", write=True)
        engine.load(*paths)
        return engine


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return sorted(times)[repeats // 2]


def command(*arguments: str) -> str:
    program = Path(sys.executable).with_name("engine")
    return subprocess.run([program, *arguments], check=True, capture_output=True, text=True).stdout


def report(measure: str, **figures: object) -> None:
    rounded = {name: round(x, 4) if isinstance(x, float) else x for name, x in figures.items()}
    print(json.dumps({"measure": measure} | rounded), flush=True)
