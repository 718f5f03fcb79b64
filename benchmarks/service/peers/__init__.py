"""What a user would write instead. Each runs as a process, and imports nothing of streamnb."""
