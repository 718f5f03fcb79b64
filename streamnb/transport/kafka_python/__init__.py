"""The transport on kafka-python. Only `internals` reaches past that client's public API."""
