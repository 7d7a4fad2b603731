"""The master and the workers of a batch run."""
