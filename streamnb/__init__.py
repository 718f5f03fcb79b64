"""Streaming naive Bayes on Kafka."""
