"""The knowledge encoder: KRLM eqs. 1, 3, 11 and 12."""
