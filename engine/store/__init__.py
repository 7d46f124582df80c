"""The only code that speaks Bolt. Knows nothing of torch."""
