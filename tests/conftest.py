import os
import shutil
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.kafka import require_kafka, start_broker

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_user_settings():
    """Keep the developer's own STREAMNB_* settings from every test, fixture and child process."""
    with pytest.MonkeyPatch.context() as patch:
        for variable in list(os.environ):
            if variable.startswith("STREAMNB_") and not variable.startswith("STREAMNB_TEST_"):
                patch.delenv(variable)
        yield


@pytest.fixture(scope="session")
def kafka_download():
    """For a test whose child process starts its own broker: Kafka and Java are in place."""
    require_kafka()


@pytest.fixture(scope="session")
def bootstrap_servers(tmp_path_factory):
    """The address of a broker that tests share, and so must not stop or reconfigure."""
    if address := os.environ.get("STREAMNB_TEST_BOOTSTRAP_SERVERS"):
        yield address
        return
    broker = start_broker(tmp_path_factory.mktemp("broker"))
    yield broker.bootstrap_servers
    broker.kill()
    shutil.rmtree(broker.directory)


@pytest.fixture
def private_broker(tmp_path_factory):
    """A function that starts a broker for this test alone, to configure, kill or restart."""
    brokers = []

    def start(properties=None, **options):
        brokers.append(start_broker(tmp_path_factory.mktemp("broker"), properties, **options))
        return brokers[-1]

    yield start
    for broker in brokers:
        broker.kill()
        shutil.rmtree(broker.directory)


@pytest.fixture
def name():
    """A prefix for topics and groups that no other test uses."""
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public labelled streams, which may not be redistributed with the project."""
    folder = os.environ.get("STREAMNB_TEST_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set STREAMNB_TEST_DATA to the folder of labelled data sets")
    return Path(folder).resolve()
