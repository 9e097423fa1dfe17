"""Decides what a table holds, and which column is which field."""
