"""Raise it whenever scores change: cached calibrations and shards are kept by version."""

__version__ = "0.1.0"
