"""A copy of the shop in one file, and a shop from such a copy."""
