"""Splits work by customer, and runs a function over the shards."""
