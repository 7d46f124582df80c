"""Models that score the answers to a query (head, relation, ?)."""
