// The edges of a few nodes, in both directions. Only the first of a hub's are read.
UNWIND $ids AS id
MATCH (n) WHERE id(n) = id
CALL (n) {
  MATCH (n)-[r]-() WHERE type(r) IN $types
  RETURN r LIMIT $most
}
RETURN type(r) AS type, collect(id(startNode(r))) AS heads, collect(id(endNode(r))) AS tails
