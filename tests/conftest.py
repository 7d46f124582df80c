"""Every test has a home of its own. Those that need Neo4j share one that the run starts."""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import hypothesis
import pytest

from engine import Connection, Engine, Reporter
from engine.store.jars import DEFAULT_VERSION
from engine.store.local_server import LocalServer
from tests.graphs import COMPANY
from tests.postgres import fresh_postgres_database, postgres_server
from tests.serving import serving
from tests.terminal import Terminal

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")

NEO4J_VERSION = os.environ.get("ENGINE_NEO4J_VERSION", DEFAULT_VERSION)
DATA = Path(__file__).parents[2] / "shared" / "data"

# Before any fixture runs, so that no test can reach the user's own database.
for variable in [
    name for name in os.environ if name.startswith(("NEO4J_", "ENGINE_HOME", "ENGINE_LEDGER"))
]:
    del os.environ[variable]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("ENGINE_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def docker_runs():
    docker = shutil.which("docker")
    return docker and subprocess.run([docker, "info"], capture_output=True).returncode == 0


@contextmanager
def container():
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    password = secrets.token_hex(16)
    settings = {
        "NEO4J_AUTH": f"neo4j/{password}",
        "NEO4J_dbms_usage__report_enabled": "false",
        "NEO4J_client_allow__telemetry": "false",
    }
    neo4j = DockerContainer(f"neo4j:{DEFAULT_VERSION}-community", env=settings)
    neo4j.with_bind_ports(7687, ("127.0.0.1", None))
    with neo4j.waiting_for(LogMessageWaitStrategy("Started.").with_startup_timeout(180)):
        yield Connection(f"bolt://127.0.0.1:{neo4j.get_exposed_port(7687)}", password=password)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if NEO4J_VERSION == DEFAULT_VERSION and docker_runs():
        with container() as connection:
            yield connection
        return
    local = LocalServer(tmp_path_factory.mktemp("neo4j"))
    try:
        yield local.start(Reporter(), NEO4J_VERSION)
    finally:
        local.stop()


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger_location(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'ledger'}"
    return fresh_postgres_database(request.getfixturevalue("postgres"))


@pytest.fixture
def engine(server, home):
    """On an empty database that it takes for a user's own."""
    with Engine(server) as engine:
        engine.cypher("MATCH (n) CALL (n) { DETACH DELETE n } IN TRANSACTIONS", write=True)
        for (name,) in map(dict.values, engine.cypher("SHOW CONSTRAINTS YIELD name")):
            engine.cypher("DROP CONSTRAINT $name", {"name": name}, write=True)
        yield engine


@pytest.fixture
def company(engine):
    engine.cypher(COMPANY, write=True)
    return engine


@pytest.fixture
def terminal(server, monkeypatch, capsys):
    for name, value in server.variables().items():
        monkeypatch.setenv(name, value)
    return Terminal(capsys, monkeypatch)


@pytest.fixture
def site(engine):
    """A client of the HTTP server, which runs on a thread."""
    with serving(engine) as client:
        yield client


@pytest.fixture
def command():
    """The installed command, in a process of its own."""

    def run(*arguments):
        program = Path(sys.executable).with_name("engine")
        return subprocess.run([program, *arguments], capture_output=True, text=True, timeout=900)

    return run


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return DATA


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
