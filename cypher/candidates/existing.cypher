// Another tool's PREDICTED edges have no `ledger` and `format`, and are never touched.
UNWIND $edges AS edge
MATCH (a)-[p:PREDICTED]->(b) WHERE id(p) = edge AND p.ledger IS NOT NULL AND p.format IS NOT NULL
RETURN collect(edge) AS edges, collect(coalesce(p.id, '')) AS ids, collect(id(a)) AS heads,
       collect(coalesce(p.relation, '')) AS relations, collect(id(b)) AS tails,
       collect(coalesce(p.probability, 0.0)) AS probabilities
