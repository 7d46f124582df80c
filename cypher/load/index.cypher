// A plain index: a constraint could break the user's own writes.
CREATE INDEX IF NOT EXISTS FOR (n:<<label>>) ON (n.<<key>>)
