"""A Neo4j of the engine's own: loopback only, a generated password, and nothing sent out."""

import os
import secrets
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock

from engine.connection import Connection
from engine.errors import EngineError, InputError
from engine.files.atomic import write_atomically
from engine.files.formats import read_document, write_document
from engine.progress import Reporter
from engine.results import ServerStatus
from engine.store.database import Database
from engine.store.jars import DEFAULT_VERSION, Release

_FORMAT = 1
_PATIENCE_SECONDS = 180
_OPENED_PACKAGES = ("java.nio", "java.io", "sun.nio.ch", "java.util.concurrent")


class LocalServer:
    """Outlives the process that starts it, so that later commands find it warm."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._record = folder / "server.json"
        self._marker = f"--home-dir={folder}"

    def connection(self) -> Connection | None:
        """Where it runs or last ran."""
        record = read_document(self._record, _FORMAT)
        return _connection(record) if record else None

    def release(self) -> Release:
        """The one that made its database, or that would make it."""
        made_by = read_document(self._record, _FORMAT).get("version")
        return Release(made_by or os.environ.get("ENGINE_NEO4J_VERSION") or DEFAULT_VERSION)

    def status(self) -> ServerStatus:
        record, running = read_document(self._record, _FORMAT), self._process() is not None
        uri = _connection(record).uri if running else None
        return ServerStatus(
            self._folder.name, running, uri, record.get("version"), str(self._folder)
        )

    def start(self, reporter: Reporter, version: str | None = None) -> Connection:
        """Returns once the server answers; at once if it already does."""
        with self._lock():
            record, process = read_document(self._record, _FORMAT), self._process()
            release = Release(version) if version else self.release()
            if record and release.version != record["version"]:
                raise InputError(
                    f"The local database was made by Neo4j {record['version']}; "
                    f"use another ENGINE_HOME for {release.version}."
                )
            if process and record["ready"]:
                return _connection(record)
            if not process:
                java = _java_command(release, reporter)
                password = record.get("password") or secrets.token_hex(16)
                port = _free_port(record.get("port", 0))
                self._configure(release, port)
                if not record:
                    self._set_password(java, password)
                record = {"version": release.version, "password": password, "port": port}
                process = self._launch(java, release)
                record |= {"pid": process.pid, "ready": False}
                write_document(self._record, _FORMAT, record, mode=0o600)
            with reporter.task(f"Starting Neo4j {release.version}"):
                self._await(process, _connection(record))
            write_document(self._record, _FORMAT, record | {"ready": True}, mode=0o600)
            return _connection(record)

    def stop(self) -> None:
        with self._lock(), suppress(psutil.NoSuchProcess):
            if process := self._process():
                process.terminate()
                deadline = time.monotonic() + _PATIENCE_SECONDS
                while _alive(process):
                    if time.monotonic() > deadline:
                        process.kill()  # its transaction log makes this safe
                    time.sleep(0.1)

    def _lock(self) -> FileLock:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self._folder / "server.lock")

    def _process(self) -> psutil.Process | None:
        if pid := read_document(self._record, _FORMAT).get("pid"):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                if self._marker in process.cmdline():  # process ids are reused
                    return process
        return None

    def _configure(self, release: Release, port: int) -> None:
        # A setting that the version does not know stops the server.
        switched_off = [
            "server.http.enabled",
            "server.https.enabled",
            "dbms.usage_report.enabled",
            "client.allow_telemetry",
            "dbms.security.allow_csv_import_from_file_urls",
            *["dbms.fleet_manager.enabled"] * release.since(2025, 11),
            *["server.fleet_discovery.enabled"] * release.since(2026, 5),
        ]
        settings = dict.fromkeys(switched_off, "false") | {
            "server.default_listen_address": "127.0.0.1",
            "server.bolt.listen_address": f"127.0.0.1:{port}",
            "server.bolt.advertised_address": f"127.0.0.1:{port}",
            "server.memory.pagecache.size": str(psutil.virtual_memory().total // 10),
            "db.tx_log.preallocate": "false",
            "db.tx_log.rotation.retention_policy": "keep_none",
        }
        lines = "".join(f"{name}={value}\n" for name, value in settings.items())
        write_atomically(self._folder / "conf" / "neo4j.conf", lines.encode())

    def _set_password(self, java: list[str], password: str) -> None:
        # Java reads @files itself, which keeps the password out of the process list.
        arguments = self._folder / "arguments"
        command = f"org.neo4j.cli.AdminTool dbms set-initial-password {password}"
        write_atomically(arguments, command.encode(), mode=0o600)
        try:
            with self._log.open("wb") as log:
                done = subprocess.run(
                    [*java, f"@{arguments}"],
                    env=self._environment(),
                    stdout=log,
                    stderr=log,
                    check=False,
                )
        finally:
            arguments.unlink()
        if done.returncode:
            raise self._failure()

    def _launch(self, java: list[str], release: Release) -> psutil.Process:
        main = "Neo4jCommunity" if release.since(2025, 1) else "CommunityEntryPoint"
        options = [self._marker, f"--config-dir={self._folder / 'conf'}", "--console-mode"]
        with self._log.open("wb") as log:
            child = subprocess.Popen(
                [*java, f"org.neo4j.server.{main}", *options],
                env=self._environment(),
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        child.returncode = 0  # tells subprocess that it is meant to be left running
        return psutil.Process(child.pid)

    def _await(self, process: psutil.Process, connection: Connection) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while _alive(process) and time.monotonic() < deadline:
            with suppress(EngineError):
                Database.connect(connection).driver.close()
                return
            time.sleep(0.25)
        with suppress(psutil.NoSuchProcess):
            process.kill()
        raise self._failure()

    def _environment(self) -> dict[str, str]:
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith("NEO4J_")
        }
        return inherited | {
            "NEO4J_HOME": str(self._folder),
            "NEO4J_CONF": str(self._folder / "conf"),
        }

    @property
    def _log(self) -> Path:
        return self._folder / "console.log"

    def _failure(self) -> EngineError:
        return EngineError(f"The local Neo4j did not start; {self._log} says why.")


def _connection(record: dict[str, Any]) -> Connection:
    return Connection(f"bolt://127.0.0.1:{record['port']}", "neo4j", record["password"], "neo4j")


def _java_command(release: Release, reporter: Reporter) -> list[str]:
    return [
        str(release.java()),
        "-XX:+UseParallelGC",
        *(f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED_PACKAGES),
        "--enable-native-access=ALL-UNNAMED",
        "-cp",
        str(release.jars(reporter) / "*"),
    ]


def _free_port(preferred: int) -> int:
    """The last one if it is free, so that running programs and `engine db env` stay right.

    A server that was killed holds its port for a moment after it seems to be gone.
    """
    for _ in range(50):
        with suppress(OSError):
            return _bound(preferred)
        time.sleep(0.1)
    return _bound(0)


def _bound(port: int) -> int:
    with socket.create_server(("127.0.0.1", port)) as probe:
        return int(probe.getsockname()[1])


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
