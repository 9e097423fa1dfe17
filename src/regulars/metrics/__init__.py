"""Measures of how good predictions are, and how sure those measures are."""
