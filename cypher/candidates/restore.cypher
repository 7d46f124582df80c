// The caller has checked, in this transaction, that the ids still mean its nodes.
UNWIND range(0, size($rows) - 1) AS i
MATCH (a) WHERE id(a) = $heads[i]
MATCH (b) WHERE id(b) = $tails[i]
WITH a, b, $rows[i] AS old
WHERE NOT EXISTS { MATCH (a)-[r]->(b) WHERE type(r) = old.relation OR (type(r) = 'PREDICTED' AND r.id = old.id) }
CREATE (a)-[p:PREDICTED]->(b)
SET p = old, p.created_at = datetime(old.created_at)
RETURN count(*) AS done
