MATCH ()-[p:PREDICTED]->()
WHERE p.graph = $graph AND p.ledger IS NOT NULL AND p.format IS NOT NULL
RETURN DISTINCT p.ledger AS ledger, p.format AS format
