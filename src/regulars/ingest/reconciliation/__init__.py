"""Checks the reading of an export against the money that it states twice, and chooses between readings."""
