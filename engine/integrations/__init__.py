"""The `Engine` for assistants and retrieval frameworks. Each needs an extra of its own."""
