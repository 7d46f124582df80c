UNWIND $rows AS old
MATCH ()-[p:PREDICTED {id: old.id}]->() WHERE p.run = $run AND p.graph = $graph
SET p = old, p.created_at = datetime(old.created_at)
RETURN count(*) AS done
