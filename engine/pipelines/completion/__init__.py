"""A run over the whole graph: what to score, in which shards, and what to write or undo."""
