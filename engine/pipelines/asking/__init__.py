"""From a question to answers with their paths."""
