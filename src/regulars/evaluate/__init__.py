"""Measures recommenders and segments on the shop's own history, and reads out experiments."""
