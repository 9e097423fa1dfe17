"""Fuzzy rules between products and between categories, and preferences (Xiang and Zhang, 2020)."""
