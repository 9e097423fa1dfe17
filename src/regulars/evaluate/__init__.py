"""Measures recommenders on the shop's own history."""
