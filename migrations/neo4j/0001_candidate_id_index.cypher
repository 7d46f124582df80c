// A plain index: a uniqueness constraint would break the user's own node merges.
CREATE INDEX engine_predicted_id IF NOT EXISTS FOR ()-[p:PREDICTED]-() ON (p.id)
