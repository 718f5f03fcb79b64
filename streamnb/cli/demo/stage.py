"""The broker, the service and the page that the demo plays to, and their clean-up."""

import os
import sys
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from streamnb.broker import Broker, BrokerUnavailableError
from streamnb.broker.child import Child
from streamnb.broker.ports import LOOPBACK, free_port
from streamnb.cli.publishing import connected
from streamnb.cli.terminal import say
from streamnb.errors import StreamnbError
from streamnb.service.settings import Settings
from streamnb.transport.base import Transport

_START_SECONDS = 180  # the first start on a machine compiles the model
# The service is on loopback, which a proxy set in the environment could not reach.
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Stage(NamedTuple):
    settings: Settings
    transport: Transport
    start: Callable[[Literal["run", "serve"]], None]
    check: Callable[[], None]  # raises if the broker, or anything that was started, has stopped

    @property
    def metrics(self) -> str:
        return f"http://{LOOPBACK}:{self.settings.metrics_port}/"

    @property
    def page(self) -> str:
        return f"http://{LOOPBACK}:{self.settings.http_port}/"

    def wait_for(self, url: str) -> None:
        give_up = time.monotonic() + _START_SECONDS
        while self._fetch(url) is None:
            if time.monotonic() > give_up:
                raise StreamnbError(f"the demo was not ready after {_START_SECONDS} s; try again")
            time.sleep(0.1)

    def drift_events(self) -> int:
        """How many times the service has found that its errors rose."""
        samples = self._samples(self.metrics, "streamnb_drift_events_total")
        return sum(int(each.value) for each in samples if each.labels["kind"] == "errors")

    def open_pages(self) -> int:
        return sum(int(each.value) for each in self._samples(self.page, "streamnb_http_open_pages"))

    def _samples(self, address: str, metric: str) -> Iterator[Sample]:
        lines = (self._fetch(f"{address}metrics") or "").split("\n")
        wanted = "\n".join(line for line in lines if line.startswith(metric))
        return (each for kind in text_string_to_metric_families(wanted) for each in kind.samples)

    def _fetch(self, url: str) -> str | None:
        try:
            with _DIRECT.open(url, timeout=5) as response:
                return str(response.read().decode())
        except OSError:
            self.check()
            return None


@contextmanager
def open_stage(given: Settings) -> Iterator[Stage]:
    """A service of the demo's own. The user's cluster, topics and state are never touched."""
    with ExitStack() as resources:
        folder = Path(resources.enter_context(TemporaryDirectory(prefix="streamnb-demo-")))
        broker = Broker(folder / "kafka")
        resources.callback(broker.kill)
        settings = Settings(
            state_dir=folder / "state",
            bootstrap_servers=broker.bootstrap_servers,
            client=given.client,
            max_text_bytes=given.max_text_bytes,
            metrics_port=free_port(),
            http_port=free_port(),
        )
        say("Starting Apache Kafka and the service...")
        try:
            broker.start()
        except BrokerUnavailableError as error:
            say(f"Using the in-memory transport instead of Kafka: {error}")
            stage = resources.enter_context(_in_memory(settings))
        else:
            say(f"Kafka is on {broker.bootstrap_servers}")
            stage = resources.enter_context(_on_kafka(settings, broker, folder))
        stage.start("run")
        stage.wait_for(f"{stage.metrics}readyz")
        say(f"Metrics are at {stage.metrics}metrics")
        # Only now, or on a first start both processes would compile the model.
        stage.start("serve")
        stage.wait_for(f"{stage.page}healthz")
        say(f"The labelling page is at {stage.page}")
        yield stage


@contextmanager
def _on_kafka(settings: Settings, broker: Broker, folder: Path) -> Iterator[Stage]:
    config, children = folder / "empty.toml", dict[str, Child]()
    config.touch()
    environment = {k: v for k, v in os.environ.items() if not k.startswith("STREAMNB_")}
    for setting in fields(settings):
        if (value := getattr(settings, setting.name)) != setting.default:
            environment[f"STREAMNB_{setting.name.upper()}"] = str(value)

    def start(name: str) -> None:
        command = [sys.executable, "-m", "streamnb", name, f"--config={config}"]
        children[name] = Child(command, folder / f"{name}.log", environment)

    def check() -> None:
        if broker.pid is None:
            raise StreamnbError("the demo's Kafka stopped; it needs about 500 MB of free memory")
        for name, child in children.items():
            if (status := child.wait(0)) is not None:
                log = (folder / f"{name}.log").read_text(errors="replace")
                last = log.strip().rpartition("\n")[2]
                raise StreamnbError(f"the demo's `streamnb {name}` ended with {status}: {last}")

    try:
        with connected(settings) as transport:
            yield Stage(settings, transport, start, check)
    finally:
        for child in children.values():
            child.kill()  # its state is about to be thrown away


@contextmanager
def _in_memory(settings: Settings) -> Iterator[Stage]:
    from streamnb.service import server as worker
    from streamnb.transport.memory import MemoryTransport
    from streamnb.web import server as page

    transport, stop, started = MemoryTransport(), threading.Event(), list[Future[None]]()

    def start(name: str) -> None:
        serve = worker.serve if name == "run" else page.serve
        started.append(threads.submit(serve, settings, stop, transport))

    def check() -> None:
        for ended in filter(Future.done, started):
            ended.result()

    with ThreadPoolExecutor(2) as threads:
        try:
            yield Stage(settings, transport, start, check)
        finally:
            stop.set()
