UNWIND range(0, size($values) - 1) AS position
MERGE (n:<<label>> {<<key>>: $values[position]})
ON CREATE SET n.name = CASE WHEN $named_by_key THEN $values[position] END
SET n += $properties[position], n:$($labels)
RETURN collect(position) AS positions, collect(id(n)) AS ids
