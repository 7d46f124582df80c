"""Pretraining a model on several graphs, or adapting it to one."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from torch import Tensor

from engine.errors import InputError
from engine.files.datasets import read_training_graph
from engine.files.exports import check_writable
from engine.graph.adjacency import Adjacency
from engine.graph.snapshot import Snapshot
from engine.graph.splits import held_out
from engine.home import GraphHome
from engine.models.encoder import config as encoder_config
from engine.models.encoder.config import EncoderConfig
from engine.models.encoder.model import Encoder
from engine.models.krlm import config as krlm_config
from engine.models.krlm.model import Krlm
from engine.models.texts import Texts
from engine.options import ModelChoice, Training
from engine.pipelines import weights
from engine.pipelines.context import Context
from engine.pipelines.models import locate_model
from engine.pipelines.texts import dataset_texts, snapshot_texts
from engine.pipelines.weights import Config, Network, Stored
from engine.progress import Reporter
from engine.results import Trained
from engine.suggestions import unknown
from engine.training import krlm, structure
from engine.training.loop import Progress, Schedule, train, trainable

_PRESETS: dict[str, dict[str, Config]] = {
    "structure": {**encoder_config.PRESETS},
    "krlm": {**krlm_config.PRESETS},
}
_RATE_OF_NEW_PARTS, _RATE_OF_ADAPTING = 5e-3, 1e-3

Source = tuple[Adjacency, Callable[[], Texts]]


def pretrain(options: Training, choice: ModelChoice, reporter: Reporter) -> Trained:
    if options.output is None:
        raise InputError("A model trained on data sets belongs to no graph; give `--output FILE`.")
    sources: list[Source] = []
    for folder in options.datasets:
        data = read_training_graph(folder)
        graph = Adjacency.from_facts(data.graph, len(data.keys), len(data.relations))
        sources.append((graph, partial(dataset_texts, folder, data)))
    return _train(sources, options, choice, options.output, None, reporter)


def adapt(context: Context, snapshot: Snapshot, options: Training, choice: ModelChoice) -> Trained:
    graph, home = snapshot.adjacency, context.home
    visible = Adjacency.from_facts(
        held_out(graph.facts(), choice.seed).visible, graph.nodes, graph.relations
    )
    output = options.output or home.model(options.name or choice.name)
    return _train(
        [(visible, partial(snapshot_texts, snapshot))],
        options,
        choice,
        output,
        home,
        context.reporter,
    )


def _train(
    sources: Sequence[Source], options: Training, choice: ModelChoice,
    output: Path, home: GraphHome | None, reporter: Reporter,
) -> Trained:  # fmt: skip
    if options.output:
        check_writable(options.output)
    network, inherited = _starting_point(options, choice, home)
    graphs, general = [graph for graph, _ in sources], len(sources) > 1
    if isinstance(network, Encoder):
        objectives = structure.objectives(
            network, graphs, choice.seed, general=general, by_pair=options.hide_pairs
        )
    else:
        objectives = krlm.objectives(
            network, graphs, [texts() for _, texts in sources], choice.seed, general=general
        )
    # New parts learn fast, and must not drag the pretrained networks along while they are wrong.
    gentle = krlm.PRETRAINED_PARTS if inherited and inherited != set(trainable(network)) else ()
    only_networks = isinstance(network, Krlm) and all(name.startswith(gentle) for name in inherited)
    rate = _RATE_OF_NEW_PARTS if only_networks or not inherited else _RATE_OF_ADAPTING
    schedule = Schedule(options.minutes, options.steps, rate, gentle)

    # Only the very same training may pick an interrupted one up.
    recipe = hashlib.sha256(
        repr((replace(options, datasets=(), output=None), choice.name, choice.seed)).encode()
    )
    for graph in graphs:
        recipe.update(graph.neighbours.data)
    checkpoint = output.with_name(f"{output.stem}.{recipe.hexdigest()[:12]}.checkpoint")
    if checkpoint.exists():
        reporter.note("Resuming an interrupted training.")

    progress, shown = Progress(), 0.0
    with reporter.task("Training", 1) as advance:
        for progress in train(network, objectives, schedule, checkpoint):
            advance(progress.done(schedule) - shown)
            shown = progress.done(schedule)
    weights.write(
        network,
        output,
        {"seed": choice.seed, "steps": progress.step, "edges": [g.edges for g in graphs]},
    )
    checkpoint.unlink(missing_ok=True)
    return Trained(str(output), progress.step, progress.seconds, progress.loss)


def _starting_point(
    options: Training, choice: ModelChoice, home: GraphHome | None
) -> tuple[Network, set[str]]:
    """The network, and the names of the parameters that it took from a trained model."""
    if choice.name not in _PRESETS:
        raise unknown("trainable model", choice.name, list(_PRESETS))
    start = None
    if not options.from_scratch:
        start = Stored.read(
            locate_model(options.start, home) if options.start else locate_model(choice.name, None)
        )
    config = _config(choice.name, options, start)
    if start and _encoder_of(start.config) != _encoder_of(config):
        raise InputError(
            "The model to start from has another shape; add `--from-scratch` or `--start MODEL`."
        )
    network = weights.build(config, choice)
    own = trainable(network)
    offered = _inheritance(start, config) if start else {}
    taken = {
        name: value
        for name, value in offered.items()
        if name in own and own[name].shape == value.shape
    }
    network.load_state_dict(taken, strict=False)
    return network, set(taken)


def _config(kind: str, options: Training, start: Stored | None) -> Config:
    if options.preset not in _PRESETS[kind]:
        raise unknown(f"{kind} preset", options.preset, list(_PRESETS[kind]))
    config = _PRESETS[kind][options.preset]
    if isinstance(config, EncoderConfig):
        if options.backbone or options.ablations:
            raise InputError("Backbones and ablations belong to krlm; drop those options.")
        return _encoder_of(start.config) if start and options.start else config
    if start and options.start and not isinstance(start.config, EncoderConfig):
        config = replace(config, backbone=start.config.backbone)
    for name in options.ablations:
        if name not in krlm_config.ABLATIONS:
            raise unknown("ablation", name, list(krlm_config.ABLATIONS))
        config = replace(config, **krlm_config.ABLATIONS[name])
    if not (config.text or config.knowledge_decoder):
        raise InputError("Those ablations leave nothing to score with; drop one.")
    return replace(config, backbone=options.backbone or config.backbone)


def _encoder_of(config: Config) -> EncoderConfig:
    return config if isinstance(config, EncoderConfig) else config.encoder


def _inheritance(start: Stored, config: Config) -> dict[str, Tensor]:
    """The weights of `start` under the names that they would have in a network of `config`."""
    if isinstance(start.config, EncoderConfig):
        if isinstance(config, EncoderConfig):
            return start.weights
        as_decoder = {
            name.replace("entities.", "decoder.", 1): value for name, value in start.weights.items()
        }
        return {f"encoder.{name}": value for name, value in start.weights.items()} | as_decoder
    if isinstance(config, EncoderConfig):
        return {name.removeprefix("encoder."): value for name, value in start.weights.items()}
    # The other parts were fitted to one backbone's vectors, and mean nothing to another.
    return {
        name: value
        for name, value in start.weights.items()
        if start.config.backbone == config.backbone or name.startswith(krlm.PRETRAINED_PARTS)
    }
