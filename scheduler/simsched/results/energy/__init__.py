"""Joules, from what ran where."""
