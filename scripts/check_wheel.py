"""Builds the wheel, and tries it outside the checkout with only the base install's libraries.

    python scripts/check_wheel.py

Those libraries are linked from this environment, so nothing large is installed.
"""

import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
_UV = Path(sys.executable).with_name("uv")
_INSIDE = {"engine": "engine", "cypher": "engine/cypher", "migrations": "engine/migrations"}

# Runs inside the bare environment.
_TRIAL = """
import sys
from importlib import import_module
from pathlib import Path

import engine
from engine import ModelChoice
from engine.extras import MissingExtra
from engine.graph.tensors import to_pyg
from engine.ledger.ledger import Ledger
from engine.pipelines.models.weights import Stored
from engine.resources import WEIGHTS

def needs(name, action):
    try:
        action()
    except MissingExtra as error:
        assert f"`{name}`" in str(error), error
    else:
        raise AssertionError(f"it ran without the {name} extra")

assert Path(engine.__file__).is_relative_to(sys.prefix)
for module in ("jobs.runner", "pipelines.load", "pipelines.predict", "pipelines.quality",
               "pipelines.review", "pipelines.training.sources", "files.rdf"):
    import_module(f"engine.{module}")
Ledger(Path("ledger.sqlite"))
assert engine.Engine.named_queries()
Stored.read(WEIGHTS / "structure.safetensors").network(ModelChoice())
needs("text", lambda: Stored.read(WEIGHTS / "krlm.safetensors").network(ModelChoice()))
needs("pyg", lambda: to_pyg(None))
needs("text", lambda: import_module("engine.pipelines.asking.asker"))
needs("text", lambda: import_module("engine.pipelines.training.engram"))
needs("postgres", lambda: Ledger("postgresql://127.0.0.1/never-reached"))
needs("ray", lambda: import_module("engine.jobs.cluster")._connect("auto"))
for name in ("graphrag", "langchain"):
    needs(name, lambda: import_module(f"engine.integrations.{name}"))
"""


def check_contents(wheel: Path) -> None:
    wanted = {
        f"{place}/{path.relative_to(ROOT / folder).as_posix()}"
        for folder, place in _INSIDE.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == wanted, f"the wheel and the checkout differ in {sorted(held ^ wanted)}"


def link_requirements(needer: metadata.Distribution, extras: set[str], site: Path) -> None:
    for one in map(Requirement, needer.requires or ()):
        if one.marker and not any(one.marker.evaluate({"extra": name}) for name in {"", *extras}):
            continue
        needed = metadata.distribution(one.name)
        tops = {file.parts[0] for file in needed.files or ()} - {"..", "__pycache__"}
        fresh = [top for top in tops if not (site / top).exists()]
        for top in fresh:
            (site / top).symlink_to(str(needed.locate_file(top)))
        if fresh or one.extras:
            link_requirements(needed, one.extras, site)


def main(work: Path) -> None:
    subprocess.run([_UV, "build", "--quiet", "--wheel", "--out-dir", work, ROOT], check=True)
    (wheel,) = work.glob("*.whl")
    check_contents(wheel)

    bare = work / "environment"
    venv.create(bare, symlinks=True)
    subprocess.run([_UV, "pip", "install", "-q", "--no-deps", "--python", bare, wheel], check=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": bare}))
    link_requirements(next(iter(metadata.distributions(path=[str(site)]))), set(), site)

    foreign = ("NEO4J_", "ENGINE_", "PYTHON")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    variables["ENGINE_HOME"] = str(work / "home")

    def run(status: int, program: str, *arguments: str) -> str:
        command = [bare / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=work, env=variables, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr if status else done.stdout

    run(0, "python", "-c", _TRIAL)
    checks = map(json.loads, run(0, "engine", "doctor", "--json").splitlines())
    assert "installed: none" in next(one["detail"] for one in checks if one["check"] == "extras")
    for name in ("serve", "mcp"):
        assert run(1, "engine", name).startswith(f"Error: That needs the `{name}` extra")
    print(f"{wheel.name} is whole, and runs without its extras.")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder).resolve())
