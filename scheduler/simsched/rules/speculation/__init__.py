"""Rules that say which tasks are slow."""
