"""`streamnb teach`: puts uncertain messages to an LLM, and sends its answers as labels."""
