UNWIND range(0, size($ids) - 1) AS i
MATCH ()-[p:PREDICTED]->() WHERE id(p) = $edges[i] AND p.id = $ids[i]
RETURN collect(i) AS positions, collect(p {.*, created_at: toString(p.created_at)}) AS properties
