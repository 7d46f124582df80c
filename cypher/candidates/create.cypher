// The caller has checked, in this transaction, that the ids still mean its nodes.
UNWIND range(0, size($ids) - 1) AS i
MATCH (a) WHERE id(a) = $heads[i]
MATCH (b) WHERE id(b) = $tails[i]
WITH i, a, b, $relations[i] AS relation
WHERE NOT EXISTS { MATCH (a)-[fact]->(b) WHERE type(fact) = relation }
CREATE (a)-[:PREDICTED {
  id: $ids[i], graph: $graph, relation: relation, score: $scores[i], probability: $probabilities[i],
  rank: $ranks[i], evidence: [], model: $models[i], run: $run, created_at: datetime.statement(),
  ledger: $ledger, format: $format
}]->(b)
RETURN count(*) AS done
