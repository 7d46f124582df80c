// The likeliest candidates. Optional: relation, min_probability, limit.
MATCH (a)-[p:PREDICTED {graph: $graph}]->(b)
WHERE p.relation = coalesce($relation, p.relation) AND p.probability >= coalesce($min_probability, 0)
WITH a, p, b ORDER BY p.probability DESC, p.id LIMIT coalesce($limit, 25)
RETURN coalesce(a.name, a.title, a.label, a.rdfs__label, a.key, a.code, a.id, a.uri, elementId(a)) AS head,
       p.relation AS relation,
       coalesce(b.name, b.title, b.label, b.rdfs__label, b.key, b.code, b.id, b.uri, elementId(b)) AS tail,
       p.probability AS probability, p.id AS id
