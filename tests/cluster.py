"""A Ray cluster of two nodes, each with one core, that listens on loopback only."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress

import psutil

# Ray trades loopback for a public address unless it is told that it runs on one machine.
ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}

# Even with usage reports off, the head's API server asks cloud metadata addresses where it is, and
# reports that reporting is off. Nothing here needs it.
_START = """
import sys
from ray._private.node import Node
from ray._private.parameter import RayParams

Node.start_api_server = lambda *_, **__: None
role, port, folder = sys.argv[1:]
place = {"gcs_server_port": int(port)} if role == "head" else {"gcs_address": f"127.0.0.1:{port}"}
parameters = RayParams(
    node_ip_address="127.0.0.1", num_cpus=1, num_gpus=0, object_store_memory=2**28, no_monitor=True,
    include_dashboard=False, temp_dir=folder, dashboard_agent_listen_port=0, **place,
)
node = Node(parameters, head=role == "head")
print("ready", flush=True)
sys.stdin.read()
"""


class RayNode:
    def __init__(self, role, port, folder):
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, role, str(port), folder],
            env=os.environ | ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        assert "ready\n" in iter(self._process.stdout.readline, "")

    def processes(self):
        with suppress(psutil.NoSuchProcess):
            own = psutil.Process(self._process.pid)
            return [own, *own.children(recursive=True)]
        return []

    def listening_on(self):
        found = set()
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                found |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
        return found

    def kill(self):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.__exit__(None, None, None)


@contextmanager
def ray_cluster():
    """Its address, its head, and its other node."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    nodes = []
    with tempfile.TemporaryDirectory(prefix="ray") as folder:  # short, since it holds sockets
        try:
            for role in ("head", "other"):
                nodes.append(RayNode(role, port, folder))
            yield f"127.0.0.1:{port}", *nodes
        finally:
            for node in reversed(nodes):
                node.kill()
