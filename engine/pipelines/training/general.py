"""Training the models that carry over between graphs: `structure` and KRLM."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from torch import Tensor

from engine.errors import InputError
from engine.graph.adjacency import Adjacency
from engine.models.encoder import config as encoder_config
from engine.models.encoder.config import EncoderConfig
from engine.models.encoder.model import Encoder
from engine.models.krlm import config as krlm_config
from engine.models.krlm.config import KrlmConfig
from engine.models.krlm.model import Krlm
from engine.models.texts import Texts
from engine.pipelines.models import weights
from engine.pipelines.models.catalogue import locate_model
from engine.pipelines.models.weights import Stored
from engine.pipelines.training.trainer import Trainer
from engine.results import Trained
from engine.training import krlm, structure
from engine.training.loop import Schedule, trainable

_RATE_OF_NEW_PARTS, _RATE_OF_ADAPTING = 5e-3, 1e-3

Config = EncoderConfig | KrlmConfig
Source = tuple[Adjacency, Callable[[], Texts]]


def train_general(trainer: Trainer, sources: Sequence[Source]) -> Trained:
    options, choice = trainer.options, trainer.choice
    network, inherited = _starting_point(trainer)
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
    checkpoint = trainer.checkpoint(graph.neighbours.data for graph in graphs)
    origin = {"edges": [graph.edges for graph in graphs]}
    return trainer.run(network, objectives, schedule, checkpoint, origin)


def _starting_point(trainer: Trainer) -> tuple[Encoder | Krlm, set[str]]:
    """The network, and the names of the parameters that it took from a trained model."""
    options, choice, start = trainer.options, trainer.choice, None
    if not options.from_scratch:
        home = trainer.home if options.start else None
        start = Stored.read(locate_model(options.start or choice.name, home))
    config = _config(trainer, start)
    if start and _encoder_of(start.config) != _encoder_of(config):
        raise InputError(
            "The model to start from has another shape; add `--from-scratch` or `--start MODEL`."
        )
    network = weights.build(config, choice)
    assert isinstance(network, Encoder | Krlm)
    own = trainable(network)
    offered = _inheritance(start, config) if start else {}
    taken = {
        name: value
        for name, value in offered.items()
        if name in own and own[name].shape == value.shape
    }
    network.load_state_dict(taken, strict=False)
    return network, set(taken)


def _config(trainer: Trainer, start: Stored | None) -> Config:
    options = trainer.options
    chosen = start.config if start and options.start else None
    if trainer.choice.name == "structure":
        if options.backbone or options.ablations:
            raise InputError("`structure` has no backbone or ablations; drop those options.")
        return _encoder_of(chosen or trainer.shape(encoder_config.PRESETS, {}))
    config = trainer.shape(krlm_config.PRESETS, krlm_config.ABLATIONS)
    if not (config.text or config.knowledge_decoder):
        raise InputError("Those ablations leave nothing to score with; drop one.")
    if isinstance(chosen, KrlmConfig) and not options.backbone:
        return replace(config, backbone=chosen.backbone)
    return config


def _encoder_of(config: weights.Config) -> EncoderConfig:
    if isinstance(config, KrlmConfig):
        return config.encoder
    if isinstance(config, EncoderConfig):
        return config
    raise InputError("The model to start from is of another kind; name a structure or krlm model.")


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
    assert isinstance(start.config, KrlmConfig)
    # The other parts were fitted to one backbone's vectors, and mean nothing to another.
    return {
        name: value
        for name, value in start.weights.items()
        if start.config.backbone == config.backbone or name.startswith(krlm.PRETRAINED_PARTS)
    }
