"""Decisions about rigid parallel jobs."""
