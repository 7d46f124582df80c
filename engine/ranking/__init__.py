"""From scores to candidates: which queries to ask, which answers are allowed, and how likely."""
