"""The options that commands share, and the engine that they describe."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import typer
from typer import Option

from engine import ConfirmationNeeded, Connection, Engine, Filters
from engine.cli.terminal import TerminalReporter
from engine.files.tables import NODES, read_table

Result = TypeVar("Result")

Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Graph = Annotated[str, Option(metavar="NAME", help="The named selection of the database.")]
EnvFile = Annotated[
    Path | None, Option(metavar="FILE", help="Read NEO4J_URI and the rest from this file.")
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before writing to your database.")]

Model = Annotated[
    str,
    Option(metavar="MODEL", help="auto, structure, krlm, or the name or path of a trained model."),
]
Exact = Annotated[bool, Option("--exact", help="Turn the propagation budget off.")]
Device = Annotated[
    str | None, Option(metavar="NAME", help="cpu, cuda, cuda:1... Default: a GPU if there is one.")
]
Seed = Annotated[int, Option(metavar="N", help="Seeds the choice of hidden edges.")]
Precision = Annotated[
    Literal["fp32", "bf16"] | None, Option(help="Of a language model. Default: bf16 on a GPU.")
]
Descriptions = Annotated[bool, Option(help="Let krlm read descriptions as well as names.")]

Top = Annotated[int, Option(metavar="K", help="Candidates kept for a query.")]
Heads = Annotated[
    Path | None, Option(metavar="FILE", help="Only these heads: a key or name a line.")
]
Tails = Annotated[
    Path | None, Option(metavar="FILE", help="Only these tails: a key or name a line.")
]
Unless = Annotated[
    list[str] | None, Option(metavar="TYPE", help="No pair that this type already joins.")
]


def open_engine(graph: str = "default", env_file: Path | None = None) -> Engine:
    connection = Connection.from_file(env_file) if env_file else None
    return Engine(connection, graph=graph, reporter=TerminalReporter())


def filters(
    heads: Path | None, tails: Path | None, unless: Sequence[str] | None, top: int
) -> Filters:
    def nodes(path: Path | None) -> list[str] | None:
        return [node for _, (node,) in read_table(path, NODES)] if path else None

    return Filters(nodes(heads), nodes(tails), unless or (), top)


def with_consent(operation: Callable[[bool], Result], yes: bool) -> Result:
    """Asks, if the operation needs agreement and there is someone to ask."""
    try:
        return operation(yes)
    except ConfirmationNeeded as question:
        if not sys.stdin.isatty():
            raise
        typer.confirm(f"{question}\nGo ahead?", abort=True, err=True)
        return operation(True)
