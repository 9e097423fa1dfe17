"""Opens a source as tables of text."""
