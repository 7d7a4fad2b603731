"""Predicting when the jobs of a queue will start."""
