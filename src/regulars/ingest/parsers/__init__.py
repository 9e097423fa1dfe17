"""Turns a column's text into typed values."""
