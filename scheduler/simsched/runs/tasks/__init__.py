"""A run of tasks, from its files to its result."""
