"""The real HTTP server on loopback, inside the test's process."""

import secrets
import socket
import threading
from contextlib import contextmanager

import httpx
import uvicorn

from engine.server.app import create_app

TOKEN = secrets.token_hex(16)


@contextmanager
def serving(engine):
    server = uvicorn.Server(uvicorn.Config(create_app(engine, TOKEN), log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            headers = {"Authorization": f"Bearer {TOKEN}"}
            with httpx.Client(
                base_url=url, headers=headers, timeout=120, trust_env=False
            ) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()
