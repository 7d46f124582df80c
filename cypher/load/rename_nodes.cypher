UNWIND keys($texts) AS key
MATCH (n:Entity {key: key})
SET n += $texts[key]
