"""A simulation of a bag or a graph of tasks."""
