"""Parallel jobs for a batch run."""
