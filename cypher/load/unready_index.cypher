SHOW RANGE INDEXES YIELD name, state, entityType, labelsOrTypes, properties
WHERE entityType = 'NODE' AND labelsOrTypes = [$label] AND properties = [$key] AND state <> 'ONLINE'
RETURN name
