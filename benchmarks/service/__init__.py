"""The service as a real process on real Kafka. docs/benchmarks.md has the method."""
