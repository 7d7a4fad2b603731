"""Building SimGrid's Python module, with our patches."""
