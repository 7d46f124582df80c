UNWIND $ids AS id
MATCH ()-[p:PREDICTED {id: id}]->() WHERE p.graph = $graph AND p.ledger IS NOT NULL
DELETE p
RETURN count(*) AS done
