"""Clustering of points held in arrays."""
