"""Expressions over portraits: tags, audiences and their exports."""
