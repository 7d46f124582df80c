"""Puts the evidence for facts into keys and words."""

from functools import cache

from engine.arrays import Triples
from engine.graph.adjacency import forward, relation_of
from engine.graph.phrasing import path_text
from engine.pipelines.fit import Fitted
from engine.ranking.candidates import DECIMALS
from engine.ranking.evidence import Support
from engine.results import Evidence, Node

_POPULAR = 0.02


def evidence_for(fitted: Fitted, triples: Triples) -> list[list[Evidence]]:
    """For each directed triple, up to three paths, or else one line that says why there is none."""
    nodes, relations = fitted.snapshot.nodes, fitted.snapshot.relations
    key, name = cache(nodes.key), cache(nodes.name)
    reads = "the wider graph" if fitted.model.kind == "structure" else "text or the wider graph"

    def worded(triple: list[int], support: Support) -> Evidence:
        head, asked, answer = triple
        relation, (steps, hits, cases) = relations[relation_of(asked)], support
        if steps:
            path = path_text(
                name(head), ((d, relations[relation_of(d)], name(n)) for _, d, n in steps)
            )
            text = f"{path}: of {cases} sampled pairs joined this way, {hits} have {relation}."
        elif support.confidence >= _POPULAR:
            text = (
                f"Popularity only: {name(answer)} answers {relation} for {hits:,} of "
                f"{cases:,} nodes."
            )
        else:
            text = f"No short path supports this; the score comes from {reads}."
        edges = [
            (key(a), relations[relation_of(d)], key(b))[
                :: 1 if d == forward(relation_of(d)) else -1
            ]
            for a, d, b in steps
        ]
        visited = [Node(key(n), name(n)) for n in (head, *(step[2] for step in steps)) if steps]
        return Evidence(edges, text, round(support.confidence, DECIMALS), visited)  # type: ignore[arg-type]

    return [
        [worded(triple, support) for support in own]
        for triple, own in zip(triples.tolist(), fitted.evidence.of(triples), strict=True)
    ]
