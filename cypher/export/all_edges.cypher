// One pass in storage order, which costs half as much as going node by node. Each edge is one
// number. Where ids are too large for that, there are no rows.
MATCH (n)
WITH max(id(n)) AS last WHERE last < $span
MATCH (a)-[r]->(b)
WITH type(r) AS type, collect(id(b) * $span + id(a)) AS edges
WHERE type IN $types
RETURN type, edges
