"""The record of runs, in SQL. Knows nothing of Neo4j or torch."""
