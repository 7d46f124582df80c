"""Says how long a run will take and how much memory, from a short trial."""

import time

import numpy as np

from engine.models.scores import Queries
from engine.pipelines.fit import Fitted
from engine.pipelines.models.memory import GIGABYTE, least_bytes
from engine.ranking.candidates import collect
from engine.ranking.ranker import Limits

_DIRECTIONS, _QUERIES_EACH = 8, 64


def forecast(fitted: Fitted, limits: Limits, queries: Queries, left: int) -> str:
    """`left` of the queries are still to be scored."""

    def seconds(positions: np.ndarray) -> float:
        started = time.perf_counter()
        collect(fitted.ranker, fitted.calibration, queries.take(positions), limits, lambda _: None)
        return time.perf_counter() - started

    count, each = len(queries.heads), max(1, int(_QUERIES_EACH * fitted.model.thrift))
    first, *starts = np.linspace(0, count - each, 1 + _DIRECTIONS, dtype=int).clip(0)
    trial = np.minimum(np.add.outer(starts, np.arange(each)).ravel(), count - 1)
    seconds(np.array([first]))  # which pays for all that is prepared once
    cold, warm = seconds(trial), seconds(trial)
    meetings = 1 + np.count_nonzero(np.diff(queries.directions))
    a_meeting = max(cold - warm, 0) / len(np.unique(queries.directions[trial]))
    total = left * (warm / len(trial) + a_meeting * meetings / count)
    memory = least_bytes(fitted.snapshot.adjacency, count * limits.top)
    duration = f"{total:.0f} seconds" if total < 120 else f"{total / 60:,.0f} minutes"
    return f"Scoring {left:,} queries will take about {duration} and {memory / GIGABYTE:.1f} GB."
