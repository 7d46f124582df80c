"""Decides which queries a run scores, and with which model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engine.arrays import Mask
from engine.errors import InputError
from engine.options import Request
from engine.pipelines.completion.shards import Coverage, Plan, Shards, Spread
from engine.pipelines.completion.standing import FEW_EDGES, Standing, emerging
from engine.pipelines.fit import Fitted
from engine.pipelines.workspace import Workspace
from engine.progress import Reporter
from engine.ranking.candidates import Ranked, contenders, joined
from engine.ranking.prior import default_queries
from engine.ranking.ranker import Limits

MAX_ANSWERS = 50_000_000  # queries x top: about 4 GB while they are merged


def fitted_for(space: Workspace, request: Request) -> Fitted:
    """For emerging nodes, `auto` is ENGRAM where that has been trained."""
    few_shot = request.completion.emerging and _has_few_shot_model(space, request)
    return space.fit(replace(request.model, name="engram") if few_shot else request.model)


class Scoring:
    def __init__(
        self, space: Workspace, request: Request, fitted: Fitted, relations: Sequence[int],
        limits: Limits, spread: Spread,
    ) -> None:  # fmt: skip
        self._space, self._request, self._fitted, self._spread = space, request, fitted, spread
        graph, options = fitted.snapshot.adjacency, request.completion
        count = options.max_queries or int(fitted.model.thrift * default_queries(graph.edges))
        if (
            min(count, 2 * len(relations) * graph.nodes) * min(limits.top, graph.nodes)
            > MAX_ANSWERS
        ):
            raise InputError(
                f"That would rank over {MAX_ANSWERS:,} answers; lower `--top` or `--max-queries`."
            )
        self._plan = Plan(relations, count, limits)
        self.models = [fitted.model.name, "engram"]  # by `Ranked.model`

    def answers(self, reporter: Reporter, coverage: Coverage) -> Ranked:
        """Those of each query that may make a candidate."""
        fitted, options, plan = self._fitted, self._request.completion, self._plan
        home, snapshot = fitted.context.home, fitted.snapshot

        def score(fitted: Fitted, plan: Plan) -> Ranked:
            shards = Shards(fitted, plan, self._spread)
            return joined(shards.results(options.max_minutes, reporter, coverage))

        if options.emerging:
            return score(fitted, plan._replace(askers=emerging(home, snapshot)))
        standing = Standing.of(home, snapshot, fitted.model.digest, options)
        # What `--unless` bars is read from the database, so the snapshot may miss a change.
        changes = standing.changes() if options.incremental and not options.filters.unless else None
        if changes is None:
            parts = [score(fitted, plan)]
        else:
            arrivals: Mask = changes.new & (snapshot.adjacency.degrees() <= FEW_EDGES)
            parts = [changes.kept]
            if (others := changes.affected & ~arrivals).any():
                parts.append(score(fitted.roughly(), plan._replace(only=others)))
            if arrivals.any():
                few_shot = _has_few_shot_model(self._space, self._request)
                choice = replace(self._request.model, name="engram")
                expert = self._space.fit_to(snapshot, choice) if few_shot else fitted
                found = score(expert.roughly(), plan._replace(askers=arrivals))
                parts.append(found._replace(model=np.full_like(found.model, few_shot)))
        answers = contenders(joined(parts), options.min_probability)
        if coverage.answered == coverage.planned and not options.dry_run:
            standing.record(answers, changes.drift if changes else 0)
        return answers


def _has_few_shot_model(space: Workspace, request: Request) -> bool:
    return request.model.name == "auto" and "engram" in space.context.home.models()
