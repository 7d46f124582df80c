"""`engine serve` and `engine mcp`."""

import os
import re
import secrets
import socket
import threading
from collections import deque
from contextlib import suppress
from typing import Annotated

from typer import Option

from engine import Asking, Engine, EngineError, InputError, ModelChoice
from engine.cli import common
from engine.cli.common import EnvFile, Graph, Json
from engine.cli.groups import with_groups
from engine.cli.terminal import LogReporter, print_result
from engine.extras import extra

_SHORTEST_TOKEN = 16


@with_groups
def serve(
    choice: ModelChoice,
    asking: Asking,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8474,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any other exposes plain HTTP; put TLS in front.")
    ] = "127.0.0.1",
    worker: Annotated[bool, Option("--worker", help="Also carry out the schedules.")] = False,
    refresh: Annotated[bool, Option(help="Ingest first if the database has changed.")] = True,
    graph: Graph = "default",
    env_file: EnvFile = None,
    as_json: Json = False,
) -> None:
    """Serve the HTTP API and the review page.

    Its token is new at each start, unless ENGINE_TOKEN sets one.
    """
    with extra("serve"):
        import uvicorn

        from engine.server.app import LOOPBACK, create_app

    token = os.environ.get("ENGINE_TOKEN") or secrets.token_urlsafe(24)
    if not re.fullmatch(rf"[\w.~-]{{{_SHORTEST_TOKEN},}}", token, re.ASCII):
        raise InputError(
            f"ENGINE_TOKEN is too weak; use {_SHORTEST_TOKEN} or more letters and digits."
        )
    name, family = (f"[{host}]", socket.AF_INET6) if ":" in host else (host, socket.AF_INET)
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise EngineError(
            f"Cannot listen on {name}:{port} ({error.strerror}); choose another `--port`."
        ) from None
    # Asyncio does this only for sockets of its own. Without it, each reply waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, common.open_engine(graph, env_file, LogReporter()) as engine:
        engine.known_model("auto")  # a bad connection is reported now
        app = create_app(
            engine, token, choice, asking, refresh=refresh, any_host=name not in LOOPBACK
        )
        threading.Thread(target=_in_background, args=(engine, choice, worker), daemon=True).start()
        url = f"http://{name}:{listener.getsockname()[1]}"
        # After the `#`, the token is sent to no server and so reaches no log.
        print_result({"url": url, "token": token}, as_json, f"Open {url}/#token={token}")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run([listener])


def mcp(graph: Graph = "default", env_file: EnvFile = None) -> None:
    """Offer predict, explain and ask to an assistant, over MCP on stdin and stdout."""
    with extra("mcp"):
        from engine.integrations.mcp import mcp_server

    with common.open_engine(graph, env_file, LogReporter()) as engine:
        mcp_server(engine).run()


def _in_background(engine: Engine, choice: ModelChoice, worker: bool) -> None:
    try:
        engine.warm_up(model=choice)
    except EngineError as error:  # such as an empty graph; requests will say so too
        engine.reporter.note(str(error))
    if worker:
        deque(engine.work(threading.Event()), maxlen=0)
