"""A real single-node Apache Kafka, run as a child process on loopback."""

from streamnb.transport.broker.cache import BrokerUnavailableError
from streamnb.transport.broker.server import Broker

__all__ = ["Broker", "BrokerUnavailableError"]
