"""One offline page of charts about a result."""
