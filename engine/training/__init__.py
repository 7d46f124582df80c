"""One training loop, and the episodes that feed it."""
