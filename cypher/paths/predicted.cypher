// The likeliest candidates of each relation and direction at each node.
UNWIND $ids AS id
MATCH (a) WHERE id(a) = id
MATCH (a)-[p:PREDICTED]-(b)
WHERE p.graph = $graph AND p.probability >= $least AND coalesce(p.relation = $relation, true)
WITH id, a, b, p ORDER BY p.probability DESC
RETURN id, p.relation AS relation, startNode(p) = a AS outgoing,
       collect([id(b), id(p), p.probability])[..$most] AS ends
