"""Reading and writing files. Knows nothing of Neo4j or of models."""
