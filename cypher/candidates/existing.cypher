// Another tool's PREDICTED edges have no `ledger` and `format`, and are never touched.
MATCH (a)-[p:PREDICTED]->(b)
WHERE p.graph = $graph AND p.ledger IS NOT NULL AND p.format IS NOT NULL
WITH p.ledger AS ledger, p.format AS format, coalesce(p.model, '') AS model,
     coalesce(p.relation, '') AS relation, id(p) % $pages AS page,
     collect(id(p)) AS edges,
     collect(coalesce(p.id, '')) AS ids,
     collect(id(a)) AS heads,
     collect(id(b)) AS tails,
     collect(coalesce(p.rank, 0)) AS ranks,
     collect(coalesce(p.score, 0.0)) AS scores,
     collect(coalesce(p.probability, 0.0)) AS probabilities
RETURN ledger, format, model, relation, edges, ids, heads, tails, ranks, scores, probabilities
