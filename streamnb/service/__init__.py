"""The worker: its loop, recovery, checkpoints, metrics and settings."""
