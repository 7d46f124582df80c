"""One ranking metric for anything that scores."""
