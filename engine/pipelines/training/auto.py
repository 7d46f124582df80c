"""Training `auto` on one graph: the encoder, a vector for each node, and then the blend.

The first two never see the edges that the blend learns from, or it would trust them too far.
"""

import time
from dataclasses import replace

import numpy as np

from engine.errors import InputError
from engine.graph.adjacency import Adjacency
from engine.graph.splits import hide_as_if_missing
from engine.kernels.frontier import Budget
from engine.models.blend.config import BlendConfig
from engine.models.blend.model import Blend
from engine.models.blend.scorer import BlendScorer
from engine.models.encoder.inputs import EncoderInputs
from engine.models.encoder.model import Encoder
from engine.models.encoder.scorer import EncoderScorer
from engine.models.texts import Texts
from engine.pipelines.models import weights
from engine.pipelines.models.catalogue import locate_model
from engine.pipelines.models.memory import cache_bytes
from engine.pipelines.training.blend import sampled_lessons
from engine.pipelines.training.general import train_general
from engine.pipelines.training.trainer import Trainer
from engine.pipelines.training.vectors import fit_vectors
from engine.ranking.calibration import first_seed
from engine.ranking.prior import MISSING_SHARE
from engine.results import Trained
from engine.training.blend import Lessons, lessons_from, objectives, queries_for, steps_for
from engine.training.loop import Schedule

_ENCODER_SHARE = 0.5  # of the time
_LESSONS_A_MINUTE, _LESSONS_A_STEP, _MOST_LESSONS = 4000, 20, 40_000
_RATE = 2e-3


def train_auto(trainer: Trainer, graph: Adjacency, texts: Texts) -> Trained:
    options, choice, started = trainer.options, trainer.choice, time.monotonic()
    wanted = _LESSONS_A_STEP * (options.steps or 0) or int(_LESSONS_A_MINUTE * options.minutes)
    wanted = min(max(wanted, 200), _MOST_LESSONS)
    # A user's graph keeps back all that calibration will hide. A data set is never calibrated.
    share = min(MISSING_SHARE, wanted / graph.edges / 2) if options.datasets else MISSING_SHARE
    split = hide_as_if_missing(graph.facts(), texts.identities, share, first_seed(choice.seed))
    split = split.connected() if options.datasets else split
    visible, hidden = split.graphs(graph)
    if not (visible.edges and hidden.edges):
        raise InputError("The graph is too small to train on; load more of it first.")

    checkpoint = trainer.checkpoint([graph.neighbours.data])
    tuned, vectors = checkpoint.with_suffix(".encoder"), checkpoint.with_suffix(".transe")
    if not tuned.exists():
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        stage = replace(options, minutes=options.minutes * _ENCODER_SHARE, output=tuned)
        structure = replace(choice, name="structure")
        train_general(replace(trainer, options=stage, choice=structure), [(visible, lambda: texts)])
    encoder = weights.Stored.read(tuned).network(choice)
    shipped = weights.Stored.read(locate_model("auto", None)).network(choice)
    assert isinstance(encoder, Encoder)
    assert isinstance(shipped, Blend)
    nodes = int(np.count_nonzero(visible.degrees()))
    config = BlendConfig(shipped.config.hidden, list(texts.relations), encoder.config, nodes)
    blend = weights.grown(shipped, config, choice)
    blend.encoder = encoder
    fit_vectors(trainer, blend, split.visible, texts, vectors)

    room = cache_bytes(choice, graph)
    structural = EncoderScorer(encoder, EncoderInputs(visible), Budget(), room)
    scorer = BlendScorer(blend, structural, texts, room)
    with trainer.reporter.task("Gathering examples", 1):
        queries = queries_for(split.hidden, texts.identities.nodes, wanted)
        parts = [lessons_from(scorer, queries, hidden)]
        if not options.datasets:
            parts.append(sampled_lessons(scorer, texts, hidden, wanted / _MOST_LESSONS))
    lessons = Lessons.joined(parts)
    trained = trainer.run(
        blend,
        objectives(blend, lessons, choice.seed),
        Schedule(options.minutes, steps_for(lessons), _RATE, gentle=("encoder.",)),
        checkpoint,
        {"edges": [graph.edges]},
    )
    tuned.unlink()
    vectors.unlink()
    return replace(trained, seconds=time.monotonic() - started)
