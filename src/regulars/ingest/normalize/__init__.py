"""Turns typed rows into the canonical tables."""
