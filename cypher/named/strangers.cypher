// The likeliest candidates between nodes that nothing joins yet. Optional: limit.
MATCH (a)-[p:PREDICTED {graph: $graph}]->(b)
WHERE NOT EXISTS { MATCH (a)-[fact]-(b) WHERE type(fact) <> 'PREDICTED' }
WITH a, p, b ORDER BY p.probability DESC, p.id LIMIT coalesce($limit, 25)
RETURN coalesce(a.name, a.title, a.label, a.rdfs__label, a.key, a.code, a.id, a.uri, elementId(a)) AS head,
       p.relation AS relation,
       coalesce(b.name, b.title, b.label, b.rdfs__label, b.key, b.code, b.id, b.uri, elementId(b)) AS tail,
       p.probability AS probability, p.id AS id
