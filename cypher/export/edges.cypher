// A few rows of parallel lists decode some fifty times faster than a row an edge.
UNWIND $ids AS id
MATCH (a) WHERE id(a) = id
MATCH (a)-[r]->(b)
WITH type(r) AS type, id, id(b) AS other
WHERE type IN $types
RETURN type, collect(id) AS heads, collect(other) AS tails
