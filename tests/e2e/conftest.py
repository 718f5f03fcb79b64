import pytest

from tests.support.cluster import Cluster
from tests.support.form import IS_LONG
from tests.support.workers import Service

CLIENTS = ("kafka-python", "confluent")


def pytest_generate_tests(metafunc):
    """The long form runs each test on both clients. In the short form they take turns."""
    if "kafka_client" in metafunc.fixturenames:
        tests = [name for name in vars(metafunc.module) if name.startswith("test_")]
        turn = len(metafunc.definition.path.name) + tests.index(metafunc.function.__name__)
        metafunc.parametrize("kafka_client", CLIENTS if IS_LONG else [CLIENTS[turn % 2]])


@pytest.fixture
def cluster(bootstrap_servers):
    return Cluster(bootstrap_servers)


@pytest.fixture
def timings():
    """Flags for every worker. The judge waits for checkpoints, so they come often."""
    return "--checkpoint-interval", "500ms"


@pytest.fixture
def service(cluster, name, kafka_client, tmp_path, timings):
    service = Service(cluster, name, kafka_client, tmp_path, timings)
    yield service
    service.close()
