"""The transport on confluent-kafka, from the `fast` extra. It uses only the public API."""
