"""The `Engine` class: every operation, typed, with no terminal or HTTP."""
