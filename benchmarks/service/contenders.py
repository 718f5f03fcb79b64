"""A contender's process: started, watched from outside, stopped, and its counts checked."""

import os
import re
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import psutil
from msgspec import json
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.releases import ROOT
from benchmarks.service import commands
from benchmarks.service.bench import CLIENTS, TITLES, Bench, BenchmarkError
from benchmarks.service.topics import PATIENCE, Topics
from benchmarks.service.traffic import Traffic, message_id, repeated
from streamnb.broker.ports import LOOPBACK, free_port

POLL_SECONDS = 0.025
MEGABYTE = 1e6
_METRICS_LAG_SECONDS = 10


class Contender:
    def __init__(self, bench: Bench, kind: str, topics: Topics, command: list[str], log="log"):
        self.title, self.topics = TITLES[kind], topics
        self.directory = bench.scratch / topics.name
        self.traffic = Traffic(repeated(bench.tweets))
        self.process: psutil.Popen | None = None
        self.code = ROOT  # where its Python finds streamnb and the peers
        self.environment: dict[str, str] = {}
        self._command = command
        self._log = self.directory / log

    def start(self, *flags: str) -> None:
        # With no STREAMNB_* variable, and no streamnb.toml in its directory, the defaults hold.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("STREAMNB_")}
        with self._log.open("wb") as log:
            self.process = psutil.Popen(
                [*self._command, *flags],
                stdout=log,
                stderr=subprocess.STDOUT,
                cwd=self.directory,
                env=environment | self.environment | {"PYTHONPATH": str(self.code)},
            )

    def stop(self) -> None:
        self.process.terminate()
        if status := self.process.wait(PATIENCE):
            raise self.failure(f"stopped with status {status}")

    def kill(self) -> None:
        if self.process and self.process.poll() is None:
            self.process.kill()
            self.process.wait()

    def cpu_seconds(self) -> float:
        times = self.process.cpu_times()
        return times.user + times.system

    def megabytes(self) -> float:
        return self.process.memory_info().rss / MEGABYTE

    def logged(self) -> str:
        return self._log.read_text(errors="replace")

    def group(self, role: str) -> str:
        """The consumer group that commits this topic's offsets."""
        return self.topics.name

    def wait_until(self, is_done: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + 5 * PATIENCE
        while not is_done():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.failure(f"did not {what}")
            time.sleep(POLL_SECONDS)

    def finish(self) -> None:
        """Stop, and check that each message has one prediction and each label was learnt."""
        if (learnt := self._stop_and_count_labels()) != self.traffic.labels:
            raise self.failure(f"learnt {learnt} of {self.traffic.labels} labels")
        excess = Counter(json.decode(value)["id"] for value in self.topics.predictions())
        excess.subtract(map(message_id, range(self.traffic.messages)))
        if wrong := sum(count != 0 for count in excess.values()):
            raise self.failure(f"gave {wrong} ids too few or too many predictions")

    def failure(self, what: str) -> BenchmarkError:
        return BenchmarkError(f"{self.title} {what}. Its log ends:\n{self.logged()[-2000:]}")

    def _stop_and_count_labels(self) -> int:
        self.stop()
        return int(re.search(r"^learnt (\d+)$", self.logged(), re.MULTILINE)[1])


class Service(Contender):
    """streamnb itself."""

    def __init__(self, bench: Bench, client: str, topics: Topics):
        self._port = free_port()
        command = commands.streamnb(bench.broker.bootstrap_servers, topics, client, self._port)
        super().__init__(bench, client, topics, command)
        self.state = self.directory / ".streamnb" / topics.name

    def group(self, role: str) -> str:
        return self.topics.name if role == "messages" else self.topics["learner"]

    def wait_until_ready(self) -> None:
        self.wait_until(lambda: self._get("/readyz") is not None, "become ready")

    def metric(self, name: str) -> float:
        """The first output's sum. A scrape takes the worker's time: keep it out of timed spans."""
        families = text_string_to_metric_families(self._get("/metrics") or "")
        samples = (x for family in families for x in family.samples if not x.labels.get("output"))
        return sum(sample.value for sample in samples if sample.name == f"streamnb_{name}")

    def _get(self, path: str) -> str | None:
        with closing(HTTPConnection(LOOPBACK, self._port, timeout=PATIENCE)) as connection:
            try:
                connection.request("GET", path)
                response = connection.getresponse()
            except ConnectionError:
                return None
            return response.read().decode() if response.status == 200 else None

    def _stop_and_count_labels(self) -> int:
        # The metrics follow the end of a turn, which can be well after its last commit.
        deadline = time.monotonic() + _METRICS_LAG_SECONDS
        while (learnt := round(self.metric("model_examples"))) < self.traffic.labels:
            if time.monotonic() > deadline:
                break
            time.sleep(POLL_SECONDS)
        self.stop()
        return learnt


@contextmanager
def running(
    bench: Bench,
    kind: str,
    *flags: str,
    code: Path = ROOT,
    numba_cache: str = "",
    **quix_commits: float,
) -> Iterator[Contender]:
    """Started on empty topics of its own. On leaving, its counts are checked."""
    servers = bench.broker.bootstrap_servers
    with ExitStack() as cleanup:
        topics = cleanup.enter_context(closing(Topics(servers, bench.replicas)))
        if kind in CLIENTS:
            contender = Service(bench, kind, topics)
        elif kind == "quix":
            command = commands.quix(servers, topics, bench.quix_python, quix_commits)
            contender = Contender(bench, kind, topics, command)
        else:
            contender = Contender(bench, kind, topics, commands.river_loop(servers, topics))
        contender.code = code
        if numba_cache:
            contender.environment["NUMBA_CACHE_DIR"] = numba_cache
        contender.directory.mkdir()
        cleanup.callback(shutil.rmtree, contender.directory)
        cleanup.callback(contender.kill)
        contender.start(*flags)
        yield contender
        contender.finish()
