"""Readers and generators of work."""
