// A few rows of lists decode some fifty times faster than a row an edge. Each edge is one number:
// its tail's id, which has at most 48 bits, and below that the position of its head.
UNWIND range(0, size($ids) - 1) AS position
MATCH (a) WHERE id(a) = $ids[position]
MATCH (a)-[r]->(b)
WITH type(r) AS type, collect(id(b) * $span + position) AS edges
WHERE type IN $types
RETURN type, edges
