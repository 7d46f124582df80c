UNWIND $ids AS id
MATCH (a) WHERE id(a) = id
MATCH (a)-[r]-(b) WHERE type(r) IN $types
RETURN collect(DISTINCT id(b)) AS ids
