"""Older stored formats in, today's entries out. Nothing else knows of them."""
