// Tells a node that has no key from a later one that was given its id.
UNWIND range(0, size($ids) - 1) AS position
MATCH (n) WHERE id(n) = $ids[position]
CALL (n) {
  MATCH (n)-[r]-(other) WHERE type(r) <> 'PREDICTED'
  RETURN sum(id(other) % 1000003 + 1) AS neighbours
}
RETURN collect(position) AS positions,
       collect(labels(n) + toString(neighbours) + [property IN keys(n) |
         property + '=' + coalesce(left(toStringOrNull(head([] + n[property])), 200), '')
       ]) AS traits
