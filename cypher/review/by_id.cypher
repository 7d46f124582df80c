UNWIND $ids AS id
MATCH (a)-[p:PREDICTED {id: id}]->(b) WHERE p.graph = $graph AND p.ledger IS NOT NULL
RETURN p.id AS id, id(a) AS head, p.relation AS relation, id(b) AS tail, p.probability AS probability,
       p {.*, created_at: toString(p.created_at)} AS properties
