"""`engine runs`."""

from typing import Annotated

from typer import Argument, Typer

from engine.cli.common import EnvFile, Graph, Json, open_engine
from engine.cli.terminal import print_json, print_rows, print_table

app = Typer(help="The ledger of completion runs.", no_args_is_help=True)


@app.command("list")
def list_runs(graph: Graph = "default", env_file: EnvFile = None, as_json: Json = False) -> None:
    """List this graph's runs, newest first."""
    with open_engine(graph, env_file) as engine:
        columns = ("run", "status", "model", "started_at", "queries", "written", "retired")
        print_rows(engine.runs(), as_json=as_json, columns=columns, empty="No runs yet.")


@app.command()
def show(
    run: Annotated[str, Argument(metavar="RUN")],
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Show one run, with its options and any cause of failure."""
    with open_engine(graph, env_file) as engine:
        found = engine.run(run)
    if as_json:
        print_json(found)
    else:
        print_table({"field": name, "value": value} for name, value in vars(found).items())
