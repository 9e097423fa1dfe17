"""Storefront experiments, audiences' hold-outs, and attribution."""
