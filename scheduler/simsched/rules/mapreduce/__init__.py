"""Schedulers, task choices and chunk placements for MapReduce."""
