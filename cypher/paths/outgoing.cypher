// The type is spliced in, so that Neo4j goes straight to those edges of a hub.
UNWIND $ids AS id
MATCH (a) WHERE id(a) = id
MATCH (a)-[r:<<type>>]->(b)
WITH id, id(b) AS other, id(r) AS edge LIMIT $most
RETURN collect(id) AS sources, collect(other) AS targets, collect(edge) AS edges
