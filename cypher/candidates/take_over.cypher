MATCH ()-[p:PREDICTED]->()
WHERE p.graph = $graph AND p.ledger <> $ledger AND p.format IS NOT NULL
WITH p LIMIT 20000
SET p.ledger = $ledger
RETURN count(*) AS done
