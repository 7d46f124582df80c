// The caller has checked, in this transaction, that the ids still mean its nodes.
UNWIND range(0, size($rows) - 1) AS i
MATCH (a) WHERE id(a) = $heads[i]
MATCH (b) WHERE id(b) = $tails[i]
WITH a, b, $rows[i] AS row
OPTIONAL MATCH (a)-[p:PREDICTED {id: row.id}]->(b)
SET p.id = p.id // locks it, so that two reviewers cannot both find the fact missing
WITH a, b, row, head(collect(p)) AS p
WHERE NOT EXISTS { MATCH (a)-[fact]->(b) WHERE type(fact) = row.accepted_as }
CREATE (a)-[:$(row.accepted_as) {
  predicted_id: row.id, predicted_probability: row.probability, predicted_model: p.model,
  predicted_run: p.run, accepted_by: row.by, accepted_at: row.at
}]->(b)
RETURN count(*) AS done
