"""The master and the workers of a MapReduce job."""
