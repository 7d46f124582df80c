"""How well the engine uses the processor: its kernel, its threads, and a training step."""

import os
from functools import partial
from unittest.mock import patch

import numpy as np
import torch

from engine import Engine, Training
from engine.kernels.edges import Edges
from engine.kernels.messages import pass_messages
from engine.kernels.threads import in_parallel
from engine.training.episodes import Episodes
from scripts.benchmark.bench import Bench, ranked, report, seconds

WIDTH, EDGES, STEPS = 32, 2_000_000, 100


def limits(_: Bench) -> None:
    """On one core. An edge is three operations a channel, on a row read and a row updated."""

    def measure(_: int) -> None:
        square, large = torch.rand(1024, 1024), torch.rand(1 << 26)
        arithmetic = 2 * 1024**3 / seconds(partial(torch.mm, square, square), 9) / 1e9
        memory = 2 * large.nbytes / seconds(partial(torch.empty_like(large).copy_, large), 5) / 1e9
        report("machine", gigaflops=arithmetic, gigabytes_a_second=memory)
        rng = np.random.default_rng(0)
        for name, rows in (("a batch's rows, in cache", 4096), ("a million rows", 1_000_000)):
            edges = Edges(*(rng.integers(0, n, EDGES, np.int32) for n in (rows, rows, 400, 144)))
            operands = [torch.rand(n, WIDTH) for n in (rows, 400, 144)]
            rate = EDGES / seconds(partial(pass_messages, *operands, edges, rows), 5) / 1e9
            traffic = rate * (3 * 4 * WIDTH + 16)
            report(name, gigaflops=3 * WIDTH * rate, gigabytes_a_second=traffic)

    list(in_parallel(measure, [0]))


def threads(bench: Bench) -> None:
    folder = bench.folder("codex-m")
    for model in ("structure", "auto"):
        taken = []
        for count in ("1", "2"):
            with patch.dict(os.environ, OMP_NUM_THREADS=count):
                taken.append(ranked(folder, sample=3000, model=model)["seconds"])
        report(model, one=taken[0], two=taken[1], ratio=taken[0] / taken[1])


def training_step(bench: Bench) -> None:
    folder, sizes, batch = bench.folder("fb15k-237"), [], Episodes.batch

    def counted(*arguments: object, **options: object) -> object:
        sizes.append(len((drawn := batch(*arguments, **options)).targets))
        return drawn

    with patch.object(Episodes, "batch", counted):
        taken = Engine().train(Training(steps=STEPS, datasets=[folder], name="timed")).seconds
    theirs = bench.ask_peer("train", folder)[0]["a_second"] if bench.peer else None
    ours = sum(sizes) / taken
    report("training", a_second=ours, peer_a_second=theirs, ratio=theirs and ours / theirs)
