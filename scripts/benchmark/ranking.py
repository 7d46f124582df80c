"""Accuracy and throughput of zero-shot ranking, on whole test sets."""

import json
import shlex
import subprocess
from statistics import mean

from engine import Engine
from scripts.benchmark.bench import Bench, report

FAMILIES = {
    "GraIL": [f"{parent}-v{n}" for parent in ("fb", "nell", "wn") for n in (1, 2, 3, 4)],
    "InGram": [
        "nl-0",
        *(f"{parent}-{n}" for parent in ("fb", "nl", "wk") for n in (25, 50, 75, 100)),
    ],
}
LARGE = ("fb15k-237", "codex-m", "wn18rr", "amazon-beauty")


def accuracy(bench: Bench) -> None:
    for family, names in FAMILIES.items():
        results = [Engine().evaluate(bench.folder(name)) for name in names]
        for name, result in zip(names, results, strict=True):
            report(name, **vars(result))
        report(
            family, mrr=mean(r.mrr for r in results), hits_at_10=mean(r.hits_at_10 for r in results)
        )


def throughput(bench: Bench) -> None:
    """Our time includes all preparation after reading the files, and the ranking."""
    Engine().evaluate(bench.folder("fb-v1"), sample=1)  # loads the compiled kernels
    for name in LARGE:
        result = Engine().evaluate(bench.folder(name))
        ours, versus = result.queries / result.seconds, {}
        if bench.peer:
            printed = subprocess.check_output([*shlex.split(bench.peer), bench.folder(name)])
            timing = json.loads(printed.splitlines()[-1])
            theirs = timing["queries"] / timing["seconds"]
            versus = {"peer_a_second": theirs, "ratio": ours / theirs}
        report(name, **vars(result), a_second=ours, **versus)
