"""Recommenders behind one interface, and the rules that every list obeys."""
