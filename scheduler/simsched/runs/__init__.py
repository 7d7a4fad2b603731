"""The Python API: each module takes files and options to a result."""
