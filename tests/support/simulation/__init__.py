"""Real workers on the in-memory cluster, stepped in one thread under a clock that the test owns."""
