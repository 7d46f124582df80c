"""Measuring and improving models: `evaluate` and `train`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from engine import Asking, InputError, ModelChoice, Training
from engine.cli import common
from engine.cli.common import EnvFile, Graph, Json
from engine.cli.groups import Device, Precision, Seed, with_groups
from engine.cli.terminal import fields_of, print_json, print_result, print_table
from engine.files.atomic import check_writable, write_atomically
from engine.files.questions import holds_questions
from engine.results import Evaluated, Graded, Quality

_RELATIONS_SHOWN = 30


@with_groups
def evaluate(
    choice: ModelChoice,
    asking: Asking,
    dataset: Annotated[
        Path | None, Option(metavar="DIR", help="A benchmark folder instead of your graph.")
    ] = None,
    split: Annotated[
        Literal["valid", "test"], Option(help="Which of the folder's files to rank.")
    ] = "test",
    sample: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Take a seeded N. Default: all of a benchmark, 5,000 edges of your graph.",
        ),
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Also write an HTML report on your graph.")
    ] = None,
    shots: Annotated[
        int | None, Option(metavar="K", help="For a few-shot folder: the edges that a node has.")
    ] = None,
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Measure filtered MRR and Hits@k on hidden edges, or answers to a folder of questions.

    On your own graph, also by relation, beside baselines, and with precision by probability.
    """
    if report and dataset:
        raise InputError("A report is of your own graph; drop `--report` or `--dataset`.")
    if report:
        check_writable(report)
    with common.open_engine(graph, env_file) as engine:
        if dataset and holds_questions(dataset):
            graded = engine.evaluate_answers(
                dataset, asking, split=split, sample=sample, model=choice
            )
            _show_figures(graded, as_json)
        elif dataset or shots is not None:
            ranked = engine.evaluate(dataset, split=split, sample=sample, shots=shots, model=choice)
            _show_figures(ranked, as_json)
        else:
            _show_quality(engine.quality(sample=sample, model=choice), as_json)
            if report:
                page = engine.quality_report(sample=sample, model=choice)
                write_atomically(report, page.encode())


def _show_figures(result: Evaluated | Graded, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        print_table([fields_of(result)])


def _show_quality(quality: Quality, as_json: bool) -> None:
    if as_json:
        details = fields_of(quality)
        print_json(fields_of(details.pop("ranking")) | details)
        return
    print_table([fields_of(quality.ranking)])
    print("\nMRR beside two baselines, and precision from each probability up:\n")
    print_table(
        {
            "relation": row.relation or "(all)",
            "queries": row.queries,
            "mrr": row.mrr,
            "popularity": row.popularity_mrr,
            "pagerank": row.page_rank_mrr,
        }
        | dict(zip(map(">= {}".format, quality.thresholds), row.precision, strict=True))
        for row in (quality.overall, *quality.relations[:_RELATIONS_SHOWN])
    )
    if (more := len(quality.relations) - _RELATIONS_SHOWN) > 0:
        print(f"... and {more:,} more relations, which `--report` and `--json` list.")


def train(
    model: Annotated[str, Argument(metavar="MODEL", help="auto, structure, krlm, engram or gcr")],
    minutes: Annotated[float, Option(metavar="M", help="How long to train.")] = Training.minutes,
    steps: Annotated[
        int | None, Option(metavar="N", help="Train this many steps instead, repeatably.")
    ] = None,
    dataset: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Train on this folder's train file instead; repeatable."),
    ] = None,
    questions: Annotated[
        Path | None,
        Option(metavar="FILE", help="For gcr: questions with answers. Default: made up."),
    ] = None,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Do not start from the shipped weights.")
    ] = False,
    start: Annotated[
        str | None, Option(metavar="MODEL", help="Start from this model instead.")
    ] = None,
    backbone: Annotated[
        str | None,
        Option(metavar="NAME", help="The language model: a Hugging Face name, or a folder."),
    ] = None,
    ablation: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="For krlm and engram: leave a part out; repeatable."),
    ] = None,
    hide_pairs: Annotated[
        float,
        Option(metavar="SHARE", help="For structure: how often an edge is hidden with its twins."),
    ] = Training.hide_pairs,
    preset: Annotated[
        str,
        Option(
            metavar="NAME",
            help="default; or the paper's shape: ultra for structure, and else paper.",
        ),
    ] = Training.preset,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Keep it apart, for --model NAME.")
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write it here, for --model FILE.")
    ] = None,
    device: Device = None,
    seed: Seed = 0,
    precision: Precision = None,
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Adapt a model to your graph, or pretrain one.

    Later commands on this graph use the result. If interrupted, run it again to resume.
    """
    options = Training(
        minutes,
        steps,
        dataset or (),
        from_scratch,
        preset,
        name,
        output,
        start,
        backbone,
        ablation or (),
        hide_pairs,
        questions,
    )
    with common.open_engine(graph, env_file) as engine:
        trained = engine.train(
            options, model=ModelChoice(model, device=device, seed=seed, precision=precision)
        )
    sentence = f"Trained {trained.steps:,} steps in {trained.seconds:.0f} s: {trained.model}"
    print_result(trained, as_json, sentence)
