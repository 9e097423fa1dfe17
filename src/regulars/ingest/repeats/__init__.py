"""Orders that come again in a later import."""
