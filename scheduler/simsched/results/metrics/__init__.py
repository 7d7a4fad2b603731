"""The metrics of each kind of run, computed from its tables."""
