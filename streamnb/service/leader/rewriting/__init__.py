"""Kafka cannot delete from the middle of a topic, so the learner writes what stays again."""
