"""Deadline reservations, after Hadoop YARN. Times are whole milliseconds, memory is MB."""
