"""Computes what the imports imply, and publishes it as one unchanging build."""
