// Ids are fast to seek but may have changed hands, so each end's key is checked too.
UNWIND range(0, size($heads) - 1) AS i
MATCH (a) WHERE id(a) = $ids[$heads[i]] AND a[$keys[$heads[i]]] = $values[$heads[i]]
MATCH (b) WHERE id(b) = $ids[$tails[i]] AND b[$keys[$tails[i]]] = $values[$tails[i]]
WITH a, b, $types[i] AS type, coalesce($properties[i], {}) AS properties
CALL (a, b, type, properties) {
  WITH * WHERE $all_new OR NOT EXISTS {
    MATCH (a)-[old]->(b)
    WHERE type(old) = type AND all(name IN keys(properties) WHERE old[name] = properties[name]
      // NaN equals nothing, itself included.
      OR (old[name] <> old[name] AND properties[name] <> properties[name]))
  }
  CREATE (a)-[r:$(type)]->(b)
  SET r = properties
}
RETURN count(*) AS matched
