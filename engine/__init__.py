"""A reasoning engine for knowledge graphs in Neo4j."""

from engine.api.engine import Engine
from engine.connection import Connection
from engine.errors import ConfirmationNeeded, EngineError, InputError
from engine.options import Completion, Filters, ModelChoice, Query, Selection, Training
from engine.progress import Reporter

__all__ = [
    "Completion",
    "ConfirmationNeeded",
    "Connection",
    "Engine",
    "EngineError",
    "Filters",
    "InputError",
    "ModelChoice",
    "Query",
    "Reporter",
    "Selection",
    "Training",
]
