"""A simulation of MapReduce jobs."""
