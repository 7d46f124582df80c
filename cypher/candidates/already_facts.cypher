UNWIND range(0, size($heads) - 1) AS i
MATCH (a) WHERE id(a) = $heads[i]
MATCH (b) WHERE id(b) = $tails[i]
WITH i, a, b, $relations[i] AS relation
WHERE EXISTS { MATCH (a)-[fact]->(b) WHERE type(fact) = relation }
RETURN collect(i) AS positions
