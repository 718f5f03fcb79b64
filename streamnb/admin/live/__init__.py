"""Following a running name with nothing on disk, as `serve` and `teach` do."""
