"""Decisions about tasks: which host, and when."""
