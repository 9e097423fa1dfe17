"""Crisp and fuzzy itemsets and rules. Arrays only."""
