"""The actors, the child process they run in, and the SimGrid build."""
