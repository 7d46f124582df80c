"""Pretraining the knowledge encoder on several graphs, or adapting it to one."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from engine.errors import InputError
from engine.files.datasets import read_training_graph
from engine.files.exports import check_writable
from engine.graph.adjacency import Adjacency
from engine.graph.snapshot import Snapshot
from engine.graph.splits import held_out
from engine.models.encoder.config import PRESETS
from engine.models.encoder.model import Encoder
from engine.options import ModelChoice, Training
from engine.pipelines.context import Context
from engine.pipelines.weights import choose_device, load_encoder, save_encoder
from engine.progress import Reporter
from engine.resources import WEIGHTS
from engine.results import Trained
from engine.suggestions import unknown
from engine.training import structure
from engine.training.loop import Progress, Schedule, train

_RATE_FROM_SCRATCH, _RATE_ADAPTING = 5e-3, 1e-3


def pretrain(options: Training, choice: ModelChoice, reporter: Reporter) -> Trained:
    if options.output is None:
        raise InputError("A model trained on data sets belongs to no graph; give `--output FILE`.")
    datasets = [read_training_graph(folder) for folder in options.datasets]
    graphs = [
        Adjacency.from_facts(data.graph, len(data.keys), len(data.relations)) for data in datasets
    ]
    return _train(graphs, options, choice, options.output, reporter)


def adapt(context: Context, snapshot: Snapshot, options: Training, choice: ModelChoice) -> Trained:
    graph = snapshot.adjacency
    visible = Adjacency.from_facts(
        held_out(graph.facts(), choice.seed).visible, graph.nodes, graph.relations
    )
    output = options.output or context.home.model(options.name or choice.name)
    return _train([visible], options, choice, output, context.reporter)


def _train(
    graphs: Sequence[Adjacency],
    options: Training,
    choice: ModelChoice,
    output: Path,
    reporter: Reporter,
) -> Trained:
    if choice.name != "structure":
        raise unknown("trainable model", choice.name, ["structure"])
    if options.output:
        check_writable(options.output)
    device = choose_device(choice.device)
    encoder = _starting_point(options, choice.seed, device)
    rate = _RATE_FROM_SCRATCH if options.from_scratch else _RATE_ADAPTING
    schedule = Schedule(options.minutes, options.steps, rate)
    objectives = structure.objectives(encoder, graphs, choice.seed, general=bool(options.datasets))

    # Only the very same training may pick an interrupted one up.
    recipe = hashlib.sha256(
        repr((replace(options, datasets=(), output=None), choice.seed)).encode()
    )
    for graph in graphs:
        recipe.update(graph.neighbours.data)
    checkpoint = output.with_name(f"{output.stem}.{recipe.hexdigest()[:12]}.checkpoint")
    output.parent.mkdir(parents=True, exist_ok=True)
    if checkpoint.exists():
        reporter.note("Resuming an interrupted training.")

    progress, shown = Progress(), 0.0
    with reporter.task("Training", 1) as advance:
        for progress in train(encoder, objectives, schedule, checkpoint, device):
            advance(progress.done(schedule) - shown)
            shown = progress.done(schedule)
    origin = {
        "seed": choice.seed,
        "steps": progress.step,
        "edges": [graph.edges for graph in graphs],
    }
    save_encoder(encoder, output, origin)
    checkpoint.unlink(missing_ok=True)
    return Trained(str(output), progress.step, progress.seconds, progress.loss)


def _starting_point(options: Training, seed: int, device: torch.device) -> Encoder:
    if options.preset not in PRESETS:
        raise InputError(
            f"There is no preset {options.preset!r}; choose from {', '.join(PRESETS)}."
        )
    if not options.from_scratch:
        if options.preset != "default":
            raise InputError(
                f"No weights ship for the {options.preset} preset; add `--from-scratch`."
            )
        return load_encoder(WEIGHTS / "structure.safetensors", device)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return Encoder(PRESETS[options.preset])
