"""Runs a trained KRLM over many queries."""

from collections.abc import Callable, Iterator

import numpy as np
import torch

from engine.arrays import Ints, groups
from engine.kernels.frontier import Budget
from engine.kernels.threads import in_parallel
from engine.models.krlm.model import Krlm, KrlmInputs
from engine.models.scores import Baseline, Queries, Result, Scores

_QUERIES_A_BATCH = 24
_PAIRS_A_BATCH = 300_000  # of query and node; each takes about 600 bytes


class KrlmScorer:
    def __init__(self, model: Krlm, inputs: KrlmInputs, budget: Budget) -> None:
        self._model, self._inputs, self._budget = model, inputs, budget
        self._nodes = inputs.structure.adjacency.nodes
        self._batch = int(np.clip(_PAIRS_A_BATCH // self._nodes, 1, _QUERIES_A_BATCH))

    def score(self, queries: Queries, digest: Callable[[Ints, Scores], Result]) -> Iterator[Result]:
        def run(batch: Ints) -> list[Result]:
            with torch.inference_mode():
                return [
                    digest(batch[part], scores) for part, scores in self._score(queries.take(batch))
                ]

        order = np.argsort(queries.directions, kind="stable")
        batches = (
            order[start : start + self._batch] for start in range(0, len(order), self._batch)
        )
        for results in in_parallel(run, batches):
            yield from results

    def _score(self, queries: Queries) -> Iterator[tuple[Ints, Scores]]:
        """Text can lift any node, so every node is listed as differing from the baseline."""
        directions, slots = np.unique(queries.directions.astype(np.int64), return_inverse=True)
        view = self._model.condition(self._inputs, directions)
        table = self._model(view, queries.heads, slots, self._budget).mean().cpu().numpy()
        for slot, same in enumerate(groups(slots)):
            baseline = np.zeros(self._nodes, np.float32)
            if view.encoded:
                baseline = view.encoded.scores[:, slot].cpu().numpy()[view.encoded.background.kinds]
            everyone = np.tile(np.arange(self._nodes, dtype=np.int32), len(same))
            offsets = np.arange(len(same) + 1) * self._nodes
            yield same, Scores(Baseline(baseline), offsets, everyone, table[same].ravel())
