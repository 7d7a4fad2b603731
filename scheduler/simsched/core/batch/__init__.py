"""A simulation of parallel jobs."""
