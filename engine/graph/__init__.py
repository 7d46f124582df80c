"""The graph as immutable arrays. Knows nothing of Neo4j or of models."""
