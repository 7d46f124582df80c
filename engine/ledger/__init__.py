"""Runs, review decisions and schedules, in SQL. Knows nothing of Neo4j or torch."""
