"""Rigid parallel jobs."""
