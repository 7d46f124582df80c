UNWIND $ids AS id
MATCH ()-[p:PREDICTED {id: id}]->() WHERE p.run = $run AND p.graph = $graph
DELETE p
RETURN count(*) AS done
