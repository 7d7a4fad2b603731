"""The master and the workers of a run of tasks."""
