"""The account of an import."""
