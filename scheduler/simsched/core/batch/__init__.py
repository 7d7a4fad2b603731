"""A simulation of rigid parallel jobs."""
