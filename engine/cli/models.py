"""Using models: `predict`, `complete`, `evaluate` and `train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from engine import Asking, Completion, Filters, InputError, ModelChoice, NewNode, Query, Training
from engine.cli import common
from engine.cli.common import EnvFile, Graph, Json, Yes
from engine.cli.groups import Device, Precision, Seed, with_groups
from engine.cli.terminal import print_json, print_result, print_rows, print_table, printable
from engine.files.atomic import write_atomically
from engine.files.exports import check_writable
from engine.files.queries import read_queries
from engine.files.questions import holds_questions
from engine.results import Completed, Failed, Prediction


@with_groups
def predict(
    head: Annotated[str | None, Argument(metavar="HEAD", help="A key, a name, or ?.")] = None,
    relation: Annotated[str | None, Argument(metavar="RELATION")] = None,
    tail: Annotated[
        str | None, Argument(metavar="[TAIL]", help="A key, a name, or ? (the default).")
    ] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="Rows of head, relation, tail instead.")
    ] = None,
    *,
    new: NewNode | None,
    filters: Filters,
    choice: ModelChoice,
    refresh: Annotated[bool, Option(help="Ingest first if the database has changed.")] = True,
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Rank the end given as ?, or score a whole fact.

    Writes nothing.
    """
    with common.open_engine(graph, env_file) as engine:
        if relation is not None and queries is None:
            start, end = (
                replace(new, name=end) if new and end and end != "?" else end
                for end in (head, tail)
            )
            end = tail if isinstance(start, NewNode) else end
            results: list[Prediction | Failed] = [
                engine.predict(start, relation, end, filters=filters, model=choice, refresh=refresh)
            ]
        elif head is None and queries is not None and not new:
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


@with_groups
def explain(
    head: Annotated[str, Argument(metavar="HEAD", help="A key or a name.")],
    relation: Annotated[str, Argument(metavar="RELATION")],
    tail: Annotated[str, Argument(metavar="TAIL")],
    choice: ModelChoice,
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Show how likely a fact is, and the paths that speak for it."""
    with common.open_engine(graph, env_file) as engine:
        result = engine.explain(head, relation, tail, model=choice)
    if as_json:
        print_json(result)
    else:
        _show_prediction(result)
        print(*(f"  {printable(one.text)}" for one in result.evidence), sep="\n")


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


@with_groups
def complete(
    options: Completion,
    choice: ModelChoice,
    yes: Yes = False,
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Write the graph's likely missing facts as PREDICTED edges."""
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
    few = completed.candidates < 10 and options.min_probability >= Completion.min_probability
    hint = " A lower `--min-probability` would keep more." if few else ""
    print_result(replace(completed, changes=()), as_json, summary(completed) + hint)


def summary(completed: Completed) -> str:
    counts = {
        name: getattr(completed, name)
        for name in ("added", "changed", "unchanged", "retired", "skipped")
    }
    details = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    later = (
        f" {completed.postponed:,} queries are left for the next run."
        if completed.postponed
        else ""
    )
    return (
        f"{f'Run {completed.run}' if completed.run else 'Dry run'}: {completed.candidates:,} "
        "candidates "
        f"from {completed.queries:,} queries in {completed.seconds:.1f} s "
        f"({details or 'nothing to write'}).{later}"
    )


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
    """Measure filtered MRR and Hits@k on hidden edges, or answers to a folder of questions."""
    if report and dataset:
        raise InputError("A report is of your own graph; drop `--report` or `--dataset`.")
    with common.open_engine(graph, env_file) as engine:
        if report:
            check_writable(report)
            write_atomically(report, engine.quality_report(model=choice).encode())
        result = (
            engine.evaluate_answers(dataset, asking, split=split, sample=sample, model=choice)
            if dataset and holds_questions(dataset)
            else engine.evaluate(dataset, split=split, sample=sample, shots=shots, model=choice)
        )
    if as_json:
        print_json(result)
    else:
        print_table([{name.replace("_at_", "@"): value for name, value in vars(result).items()}])


def train(
    model: Annotated[str, Argument(metavar="MODEL", help="structure, krlm, engram or gcr")],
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
