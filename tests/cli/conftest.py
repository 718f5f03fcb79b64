import signal
import sys
from contextlib import closing
from typing import NamedTuple

import pytest

from streamnb.cli.main import main
from tests.support.simulated_kafka import SimulatedCluster


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cluster(monkeypatch):
    """The cluster that every command connects to."""
    cluster = SimulatedCluster()
    monkeypatch.setattr("streamnb.transport.clients.connect", lambda _: cluster.connect())
    return cluster


@pytest.fixture
def streamnb(cluster, capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["streamnb", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return Result(stop.value.code or 0, *capsys.readouterr())

    handlers = {each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM)}
    yield run
    for each, handler in handlers.items():
        signal.signal(each, handler)


@pytest.fixture
def records(cluster):
    """Every record of a topic, or none if it does not exist."""

    def read(topic):
        transport = cluster.connect()
        if transport.describe(topic) is None:
            return []
        with closing(transport.reader(topic)) as reader:
            reader.assign({at: span.start for at, span in transport.offset_ranges(topic).items()})
            return reader.poll(0, 1_000_000)

    return read
