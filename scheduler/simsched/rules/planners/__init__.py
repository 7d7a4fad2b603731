"""Planners, which place a whole graph of tasks before it runs."""
