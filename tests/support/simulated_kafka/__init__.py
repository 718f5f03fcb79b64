"""Kafka's semantics in one process, with faults and a clock that a test controls."""

from tests.support.simulated_kafka.cluster import SimulatedCluster
from tests.support.simulated_kafka.state import STEPS

__all__ = ["STEPS", "SimulatedCluster"]
