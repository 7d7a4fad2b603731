"""Finding slow tasks, for runs of tasks and of MapReduce jobs."""
