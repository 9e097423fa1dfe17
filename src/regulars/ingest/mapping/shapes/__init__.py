"""Layouts in which a row is not one order line: it holds several, or it leans on the row above."""
