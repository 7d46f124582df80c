UNWIND range(0, size($ids) - 1) AS i
MATCH ()-[p:PREDICTED]->() WHERE id(p) = $edges[i] AND p.id = $ids[i]
SET p.score = $scores[i], p.probability = $probabilities[i], p.rank = $ranks[i],
    p.evidence = $evidence[i], p.digest = $digests[i],
    p.model = $model, p.run = $run, p.ledger = $ledger, p.format = $format
RETURN count(*) AS done
