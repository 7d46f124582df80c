UNWIND range(0, size($ids) - 1) AS i
MATCH ()-[p:PREDICTED]->() WHERE id(p) = $edges[i] AND coalesce(p.id, '') = $ids[i] AND p.graph = $graph
DELETE p
RETURN count(*) AS done
