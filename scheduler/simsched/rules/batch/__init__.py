"""Policies, queue orders and predictors for batch jobs."""
