"""The only code that calls other machines: one module for each."""
