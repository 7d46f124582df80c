"""Training the path model, on questions with answers or on ones made up from the graph."""

from collections.abc import Sequence

import numpy as np

from engine.errors import InputError
from engine.graph.adjacency import forward, inverse
from engine.graph.mentions import Mention
from engine.graph.walks import ArraySource
from engine.models.gcr.config import PRESETS, GcrConfig
from engine.models.gcr.model import PathModel
from engine.options import Asking, Question
from engine.pipelines.asking.terrain import Terrain
from engine.pipelines.models import weights
from engine.pipelines.models.catalogue import locate_model
from engine.pipelines.training.trainer import Trainer
from engine.results import Trained
from engine.suggestions import unknown
from engine.training.gcr import EXAMPLES_A_BATCH, Course, objectives
from engine.training.loop import Schedule
from engine.training.questions import Questions, phrases_from_names
from engine.training.supervision import Example, Pair, supervise

_RATE_FROM_SCRATCH, _RATE_OF_ADAPTING = 1.2e-3, 5e-4
_MADE_UP_A_RELATION, _MOST_MADE_UP = 150, 20_000
_MOST_PAIRS = 5000  # whose routes must be searched for
_PASSES = 4


def train_gcr(trainer: Trainer, graphs: Sequence[tuple[Terrain, list[Question]]]) -> Trained:
    """A graph with no questions gets some made up."""
    options = trainer.options
    courses = [_course(trainer, terrain, questions) for terrain, questions in graphs]
    count = sum(len(course.examples) for course in courses)
    if not count:
        raise InputError(
            f"No question names a node that lies within {Asking.hops} hops of its answers; "
            "check that they are about this graph."
        )
    model, inherited = _starting_point(trainer)
    rate = _RATE_OF_ADAPTING if inherited else _RATE_FROM_SCRATCH
    enough = max(20, _PASSES * count // (2 * EXAMPLES_A_BATCH))
    return trainer.run(
        model,
        objectives(model, courses, trainer.choice.seed),
        Schedule(options.minutes, options.steps, rate, enough=enough),
        trainer.checkpoint(repr(course.examples).encode() for course in courses),
        {"questions": count},
    )


def _starting_point(trainer: Trainer) -> tuple[PathModel, bool]:
    options, config, start = trainer.options, trainer.shape(PRESETS, {}), None
    if not options.from_scratch:
        home = trainer.home if options.start else None
        start = weights.Stored.read(locate_model(options.start or "gcr", home))
        if not isinstance(start.config, GcrConfig):
            raise InputError("The model to start from is of another kind; name a gcr model.")
        config = start.config if options.start else config
    # An adapter means nothing to another backbone.
    inherited = start is not None and start.config == config
    model = (
        start.network(trainer.choice)
        if start and inherited
        else weights.build(config, trainer.choice)
    )
    assert isinstance(model, PathModel)
    return model, inherited


def _course(trainer: Trainer, terrain: Terrain, questions: list[Question]) -> Course:
    graph, names, seed = terrain.graph, terrain.names, trainer.choice.seed
    if questions:
        examples = _examples(terrain, questions, seed)
        if len(examples) < min(len(questions), _MOST_PAIRS):
            trainer.reporter.note(
                f"{len(examples):,} of {len(questions):,} questions have a path to an answer."
            )
    else:
        count = min(_MADE_UP_A_RELATION * graph.relations, _MOST_MADE_UP)
        examples = list(
            Questions(graph, names, phrases_from_names(graph, names), seed).examples(count)
        )
    return Course(examples, ArraySource(graph), names, lambda text: terrain.linker.mentions(text))


def _examples(terrain: Terrain, questions: list[Question], seed: int) -> list[Example]:
    examples, pairs = [], []
    for question in questions:
        topics = _topics(terrain, question)
        if question.route and len(topics) == 1:
            examples.append(Example(question.text, topics[0], _directions(terrain, question.route)))
        elif answers := [node for text in question.answers for node in terrain.nodes_called(text)]:
            alone = len(topics) == 1
            pairs += [Pair(question.text, topic, np.unique(answers), alone) for topic in topics]
    drawn = np.random.default_rng(seed).permutation(len(pairs))[:_MOST_PAIRS]
    return examples + supervise(terrain.graph, [pairs[n] for n in drawn], Asking.hops)


def _topics(terrain: Terrain, question: Question) -> list[Mention]:
    """Of the linker's readings, only the likeliest, and any other that is as clearly a name."""
    topics: list[Mention] = []
    for mention in terrain.topics(question):
        if not topics or (mention.log_odds > -1 and not any(map(mention.overlaps, topics))):
            topics.append(mention)
    return topics


def _directions(terrain: Terrain, route: Sequence[str]) -> tuple[int, ...]:
    """`~r` is `r` walked backwards."""
    directions = []
    for step in route:
        name = step if step in terrain.relations else step.removeprefix("~")
        if name not in terrain.relations:
            raise unknown("relation", name, terrain.relations)
        way = forward(terrain.relations.index(name))
        directions.append(way if name == step else inverse(way))
    return tuple(directions)
