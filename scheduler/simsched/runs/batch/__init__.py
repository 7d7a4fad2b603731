"""A batch run, from its files to its result."""
