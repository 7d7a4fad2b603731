"""All the state of a simulation, in plain Python. It sees SimGrid only through an `Engine`."""
