"""A real PostgreSQL on loopback, for as long as the tests need it."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest


@contextmanager
def postgres_server():
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if not initdb:
        pytest.skip("PostgreSQL is not installed")
    user, password = (
        "nobody" if os.geteuid() == 0 else None,
        secrets.token_hex(8),
    )  # it refuses root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).with_name(program), "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=engine", "--pwfile=password", "--auth=scram-sha-256", "--no-sync")
        run("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k '' -F")
        try:
            yield f"postgresql://engine:{password}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


def fresh_postgres_database(server):
    name = f"ledger_{secrets.token_hex(4)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server}/{name}"
