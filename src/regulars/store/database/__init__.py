"""The tables of `regulars.db`, a module for each."""
