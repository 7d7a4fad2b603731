"""Sweeps and their statistics."""
