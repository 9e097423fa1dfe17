"""Ranking metrics, confidence intervals and sequential tests, on arrays."""
