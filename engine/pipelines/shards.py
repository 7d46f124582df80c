"""Scores a run's queries in shards, and keeps each on disk.

A run that was killed or ran out of time then resumes, and an unchanged graph needs no model work.
"""

import hashlib
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load_file, save

from engine.files.atomic import write_atomically
from engine.graph.adjacency import forward, inverse
from engine.models.scores import Queries
from engine.pipelines.fit import Fitted
from engine.progress import Advance, Reporter
from engine.ranking.candidates import Ranked, collect
from engine.ranking.ranker import Answers, Limits
from engine.store.database import slices

_FORMAT = 1  # part of the folder's name: shards are only a cache
_QUERIES_A_SHARD = 40_000
_RECIPES_KEPT = 8


@dataclass
class Coverage:
    planned: int = 0
    answered: int = 0
    scored: int = 0  # of those answered, the ones that no earlier run had


class Shards:
    """The most promising queries come first. A shard's result depends on nothing outside it."""

    def __init__(
        self, fitted: Fitted, relations: Sequence[int], count: int, limits: Limits
    ) -> None:
        self._fitted, self._count, self._limits = fitted, count, limits
        self._directions = [way for r in relations for way in (forward(r), inverse(forward(r)))]
        recipe = hashlib.sha256(
            repr((_FORMAT, fitted.model.digest, list(relations), count, limits.top)).encode()
        )
        for array in (limits.heads, limits.tails, *(limits.joined[1:] if limits.joined else ())):
            recipe.update(b"-" if array is None else array.tobytes())
        self._folder = (
            fitted.context.home.root / "shards" / f"{fitted.snapshot.id}-{recipe.hexdigest()[:16]}"
        )

    def results(
        self, minutes: float | None, reporter: Reporter, coverage: Coverage
    ) -> Iterator[Ranked]:
        """Starts no shard that would end after `minutes`, but always does one that is new."""
        deadline, longest = time.monotonic() + 60 * (minutes or np.inf), 0.0
        queries = self._queries()
        coverage.planned = len(queries.heads)
        with reporter.task("Predicting", coverage.planned) as advance:
            for shard in slices(
                coverage.planned, max(1, int(_QUERIES_A_SHARD * self._fitted.model.thrift))
            ):
                path, size = self._folder / f"{shard.start}.safetensors", shard.stop - shard.start
                if path.exists():
                    ranked = Ranked(**load_file(path))
                    advance(size)
                else:
                    started = time.monotonic()
                    if coverage.scored and started + longest > deadline:
                        return
                    ranked = collect(
                        self._answers(queries.take(shard), advance), self._fitted.calibration
                    )
                    write_atomically(path, save(ranked._asdict()))
                    coverage.scored += size
                    longest = max(longest, time.monotonic() - started)
                coverage.answered += size
                yield ranked

    def _queries(self) -> Queries:
        path = self._folder / "queries.safetensors"
        if not path.exists():
            self._fitted.calibration  # noqa: B018 (first, so that its progress bar stands alone)
            prior, limits = self._fitted.ranker.prior, self._limits
            queries, _ = prior.most_promising(
                self._directions, self._count, limits.heads, limits.tails
            )
            write_atomically(path, save(queries._asdict()))
        self._folder.touch()
        for old in sorted(self._folder.parent.iterdir(), key=lambda folder: folder.stat().st_mtime)[
            :-_RECIPES_KEPT
        ]:
            shutil.rmtree(old, ignore_errors=True)
        return Queries(**load_file(path))

    def _answers(self, queries: Queries, advance: Advance) -> Iterator[Answers]:
        for settled, answers in self._fitted.ranker.rank(queries, self._limits):
            advance(settled)
            yield answers
