"""Which tasks are slow. The same rules serve tasks and MapReduce."""
