"""Relational message passing and its budgets. Knows only arrays and tensors."""
