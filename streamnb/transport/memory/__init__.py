"""Kafka's semantics in one process, for tests and for a demo with no broker."""

from streamnb.transport.memory.cluster import MemoryCluster
from streamnb.transport.memory.state import STEPS

__all__ = ["STEPS", "MemoryCluster"]
