"""Bags and graphs of tasks."""
