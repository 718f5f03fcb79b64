"""Waiting on a condition. The patience is for a crowded machine, and measures nothing."""

import time

PATIENCE = 120.0


def until(condition, what, meanwhile=lambda: time.sleep(0.05), patience=PATIENCE):
    """The condition's first true value."""
    give_up = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        meanwhile()
    return value
