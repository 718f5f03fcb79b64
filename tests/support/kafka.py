"""Real brokers for tests."""

import os

import pytest

from streamnb.broker import BrokerUnavailableError
from streamnb.broker.cache import cache_directory
from streamnb.broker.jars import class_path
from streamnb.broker.java import find_java
from tests.support.custom_broker import CustomBroker

# So that a test of a dead worker waits seconds for Kafka to notice.
QUICK_TIMEOUTS = {
    "group.min.session.timeout.ms": 500,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
}


def unavailable(reason):
    """Skip a test whose program is missing; in CI, where none may be missing, fail it."""
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require_kafka():
    try:
        class_path()
        find_java()
    except BrokerUnavailableError as error:
        unavailable(f"no Kafka broker: {error}")


def start_broker(directory, properties=None, **options):
    require_kafka()
    return CustomBroker(directory, QUICK_TIMEOUTS | (properties or {}), **options).start()


def release_jars(version):
    """The class path of another release of Apache Kafka, from Maven Central."""
    import jgo

    folder = cache_directory() / "releases"
    # In one call the resolver would drop the logger, which Kafka lists only for its own tests.
    artifacts = ("org.slf4j:slf4j-simple:1.7.36", f"org.apache.kafka:kafka_2.13:{version}")
    try:
        return [jar for each in artifacts for jar in jgo.build(each, cache_dir=folder).all_jars]
    except Exception as error:  # jgo's errors have no common base
        unavailable(f"cannot download Kafka {version}: {error}")
