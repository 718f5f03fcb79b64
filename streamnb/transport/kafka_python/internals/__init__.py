"""Every use of kafka-python's private parts, each for a fault or a cost that no option reaches.

tests/transport/test_kafka_python_guards.py shows the need for each; run it on a new release.
"""
