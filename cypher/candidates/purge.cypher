MATCH ()-[p:PREDICTED]->()
WHERE p.ledger IS NOT NULL AND p.format IS NOT NULL AND ($graph IS NULL OR p.graph = $graph)
WITH p LIMIT 20000
DELETE p
RETURN count(*) AS done
