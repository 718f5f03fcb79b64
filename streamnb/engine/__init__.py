"""Decode, predict, join, learn and score. Records and times in, records out: no I/O but SQLite."""
