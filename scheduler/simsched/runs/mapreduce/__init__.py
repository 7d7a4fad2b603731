"""A MapReduce run, from its files to its result."""
