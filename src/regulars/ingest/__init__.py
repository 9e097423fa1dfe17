"""Turns anybody's file into the canonical tables."""
