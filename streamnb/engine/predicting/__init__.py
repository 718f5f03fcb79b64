"""From a message to its prediction record."""
