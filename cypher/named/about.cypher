// The candidates at either end of one node. Needs node (its name or title). Optional: limit.
MATCH (a)-[p:PREDICTED {graph: $graph}]->(b)
WHERE any(n IN [a, b] WHERE toString($node) IN
      [value IN [n.name, n.title, n.label, n.rdfs__label, n.key, n.code, n.id, n.uri] | toStringOrNull(value)])
WITH a, p, b ORDER BY p.probability DESC, p.id LIMIT coalesce($limit, 25)
RETURN coalesce(a.name, a.title, a.label, a.rdfs__label, a.key, a.code, a.id, a.uri, elementId(a)) AS head,
       p.relation AS relation,
       coalesce(b.name, b.title, b.label, b.rdfs__label, b.key, b.code, b.id, b.uri, elementId(b)) AS tail,
       p.probability AS probability, p.id AS id
