"""The net purchases as of a moment."""
