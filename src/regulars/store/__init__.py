"""The shop folder. No other package knows its paths."""
