"""The only code that imports SimGrid: its process, its actors and its build."""
