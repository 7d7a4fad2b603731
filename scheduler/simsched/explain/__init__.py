"""The story of one job or task, from a result's tables."""
