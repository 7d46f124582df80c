// Only the relationship that the acceptance made, never one of the user's own.
UNWIND range(0, size($rows) - 1) AS i
MATCH (a) WHERE id(a) = $heads[i]
MATCH (b) WHERE id(b) = $tails[i]
MATCH (a)-[fact]->(b)
WHERE type(fact) = $rows[i].accepted_as AND fact.accepted_by = $rows[i].by AND fact.predicted_id IS NOT NULL
DELETE fact
RETURN count(*) AS done
