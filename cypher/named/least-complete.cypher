// The nodes expected to lack the most facts. Optional: limit.
MATCH (n)-[p:PREDICTED {graph: $graph}]-()
WITH n, count(*) AS candidates, sum(p.probability) AS expected
ORDER BY expected DESC LIMIT coalesce($limit, 25)
RETURN coalesce(n.name, n.title, n.label, n.rdfs__label, n.key, n.code, n.id, n.uri, elementId(n)) AS node,
       candidates, round(expected, 1) AS expected_missing
