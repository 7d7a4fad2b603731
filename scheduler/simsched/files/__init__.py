"""Reading what people write: bytes, CSV, JSON, XML, dates, Slurm's notations, and rules."""
