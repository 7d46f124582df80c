// The caller has checked, in this transaction, that the ids still mean its nodes.
UNWIND range(0, size($ids) - 1) AS i
MATCH (a) WHERE id(a) = $heads[i]
MATCH (b) WHERE id(b) = $tails[i]
WITH i, a, b, $relations[i] AS relation
WHERE NOT EXISTS { MATCH (a)-[fact]->(b) WHERE type(fact) = relation }
CREATE (a)-[:PREDICTED {
  graph: $graph, digest: $digests[i], id: $ids[i], relation: relation, score: $scores[i],
  probability: $probabilities[i], rank: $ranks[i], evidence: $evidence[i], model: $model, run: $run,
  created_at: datetime.statement(), ledger: $ledger, format: $format
}]->(b)
RETURN count(*) AS done
