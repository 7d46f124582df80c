"""ENGRAM: link prediction for nodes with few edges, from their text and their neighbourhood."""
