"""Scores, which rank hosts."""
