"""The files that ship with the code."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel holds these two inside the package; a checkout, beside it.
_ROOT = _PACKAGE if (_PACKAGE / "cypher").is_dir() else _PACKAGE.parent

CYPHER = _ROOT / "cypher"
MIGRATIONS = _ROOT / "migrations"
WEIGHTS = _PACKAGE / "weights"
DEMO_GRAPH = _PACKAGE / "demo"
