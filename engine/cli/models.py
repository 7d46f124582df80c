"""Using models: `predict`, `complete`, `evaluate` and `train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from engine import Completion, Filters, InputError, ModelChoice, Query, Training
from engine.cli import common
from engine.cli.common import (
    Device,
    EnvFile,
    Exact,
    Graph,
    Heads,
    Json,
    Model,
    Seed,
    Tails,
    Top,
    Unless,
    Yes,
)
from engine.cli.terminal import print_json, print_rows, print_table, printable
from engine.files.queries import read_queries
from engine.results import Completed, Failed, Prediction


def predict(
    head: Annotated[str | None, Argument(metavar="HEAD", help="A key, a name, or ?.")] = None,
    relation: Annotated[str | None, Argument(metavar="RELATION")] = None,
    tail: Annotated[
        str | None, Argument(metavar="[TAIL]", help="A key, a name, or ? (the default).")
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="Rows of head, relation, tail instead.")
    ] = None,
    top: Top = Filters.top,
    heads: Heads = None,
    tails: Tails = None,
    unless: Unless = None,
    refresh: Annotated[bool, Option(help="Ingest first if the database has changed.")] = True,
    model: Model = "auto",
    exact: Exact = False,
    device: Device = None,
    seed: Seed = 0,
    precision: common.Precision = None,
    descriptions: common.Descriptions = True,
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Rank the end given as ?, or score a whole fact.

    Writes nothing.
    """
    filters, choice = (
        common.filters(heads, tails, unless, top),
        ModelChoice(model, exact, device, seed, precision, descriptions),
    )
    with common.open_engine(graph, env_file) as engine:
        if relation is not None and queries is None:
            results: list[Prediction | Failed] = [
                engine.predict(head, relation, tail, filters=filters, model=choice, refresh=refresh)
            ]
        elif head is None and queries is not None:
            rows = read_queries(queries)
            good = [row for row in rows if isinstance(row, Query)]
            answered = iter(
                engine.predict_many(good, filters=filters, model=choice, refresh=refresh)
            )
            results = [next(answered) if isinstance(row, Query) else row for row in rows]
        else:
            raise InputError("Give either HEAD and RELATION, or `--queries FILE`.")
    for result in results:
        (print_json if as_json else _show_prediction)(result)
    if any(isinstance(result, Failed) for result in results):
        raise Exit(2)


def _show_prediction(result: Prediction | Failed) -> None:
    if isinstance(result, Failed):
        print(printable(f"Error: {result.error}"))
        return
    fact = printable(
        f"({result.head_name or '?'})-[{result.relation}]->({result.tail_name or '?'})"
    )
    if result.exists is None:
        print(fact)
        print_rows(
            result.candidates,
            as_json=False,
            columns=("name", "key", "score", "probability"),
            empty="No candidates.",
        )
        print()
    elif result.exists:
        print(f"{fact} is already in the graph.")
    else:
        print(f"{fact}: probability {result.probability}, score {result.score}")


def complete(
    relation: Annotated[
        list[str] | None, Option(metavar="R", help="Predict only this; repeatable.")
    ] = None,
    top: Top = Filters.top,
    min_probability: Annotated[
        float, Option(metavar="P", help="Keep nothing less likely.")
    ] = Completion.min_probability,
    limit: Annotated[
        int, Option(metavar="N", help="The most candidates in all.")
    ] = Completion.limit,
    max_queries: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Queries to ask, the most promising first. "
            "Default: two an edge, from 20,000 to 500,000.",
        ),
    ] = None,
    heads: Heads = None,
    tails: Tails = None,
    unless: Unless = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print what would be added, changed and retired.")
    ] = False,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write to this .csv or .parquet instead.")
    ] = None,
    take_over: Annotated[
        bool, Option("--take-over", help="Replace candidates that another ledger wrote.")
    ] = False,
    yes: Yes = False,
    model: Model = "auto",
    exact: Exact = False,
    device: Device = None,
    seed: Seed = 0,
    precision: common.Precision = None,
    descriptions: common.Descriptions = True,
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Write the graph's likely missing facts as PREDICTED edges."""
    filters, choice = (
        common.filters(heads, tails, unless, top),
        ModelChoice(model, exact, device, seed, precision, descriptions),
    )
    options = Completion(
        relation or (), filters, min_probability, limit, max_queries, dry_run, output, take_over
    )
    with common.open_engine(graph, env_file) as engine:
        completed = common.with_consent(
            lambda agreed: engine.complete(options, model=choice, yes=agreed), yes
        )
    if completed.changes:
        print_rows(
            completed.changes,
            as_json=as_json,
            columns=("action", "head", "relation", "tail", "probability"),
        )
    if as_json:
        print_json(replace(completed, changes=()))
    else:
        print(summary(completed))


def summary(completed: Completed) -> str:
    counts = {
        name: getattr(completed, name)
        for name in ("added", "changed", "unchanged", "retired", "skipped")
    }
    details = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return (
        f"{f'Run {completed.run}' if completed.run else 'Dry run'}: {completed.candidates:,} "
        "candidates "
        f"from {completed.queries:,} queries in {completed.seconds:.1f} s "
        f"({details or 'nothing to write'})."
    )


def evaluate(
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
            help="Rank a seeded N triples. Default: all of a benchmark, 5,000 of your graph.",
        ),
    ] = None,
    model: Model = "auto",
    exact: Exact = False,
    device: Device = None,
    seed: Seed = 0,
    precision: common.Precision = None,
    descriptions: common.Descriptions = True,
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Measure filtered MRR and Hits@k on hidden edges."""
    with common.open_engine(graph, env_file) as engine:
        result = engine.evaluate(
            dataset,
            split=split,
            sample=sample,
            model=ModelChoice(model, exact, device, seed, precision, descriptions),
        )
    if as_json:
        print_json(result)
    else:
        print_table([{name.replace("_at_", "@"): value for name, value in vars(result).items()}])


def train(
    model: Annotated[str, Argument(metavar="MODEL", help="structure or krlm")],
    minutes: Annotated[float, Option(metavar="M", help="How long to train.")] = Training.minutes,
    steps: Annotated[
        int | None, Option(metavar="N", help="Train this many steps instead, repeatably.")
    ] = None,
    dataset: Annotated[
        list[Path] | None,
        Option(metavar="DIR", help="Train on this folder's train file instead; repeatable."),
    ] = None,
    from_scratch: Annotated[
        bool, Option("--from-scratch", help="Do not start from the shipped weights.")
    ] = False,
    start: Annotated[
        str | None, Option(metavar="MODEL", help="Start from this model instead.")
    ] = None,
    backbone: Annotated[
        str | None, Option(metavar="NAME", help="For krlm: a Hugging Face model, or a folder.")
    ] = None,
    ablation: Annotated[
        list[str] | None, Option(metavar="NAME", help="For krlm: leave a part out; repeatable.")
    ] = None,
    preset: Annotated[
        str,
        Option(
            metavar="NAME",
            help="default; or the paper's shape: ultra for structure, paper for krlm.",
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
    precision: common.Precision = None,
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
    )
    with common.open_engine(graph, env_file) as engine:
        trained = engine.train(
            options, model=ModelChoice(model, device=device, seed=seed, precision=precision)
        )
    if as_json:
        print_json(trained)
    else:
        print(
            f"Trained {trained.steps:,} steps in {trained.seconds:.0f} s to loss "
            f"{trained.loss:.3f}: {trained.model}"
        )
