"""One worker and its state directory. All knowledge of how a worker is wired is here."""

import shutil
import threading
from concurrent.futures import Executor, Future

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from streamnb.service.clock import Clock
from streamnb.service.observe.monitor import Monitor
from streamnb.service.state.directory import StateDirectory
from streamnb.service.worker import Worker

SESSION_TIMEOUT = 3.0


class _InlineExecutor(Executor):
    def submit(self, function, /, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


class Process:
    def __init__(self, world, settings):
        self.settings, self.path = settings, settings.directory
        self.is_up = False
        self.clock_error = 0.0
        self._world = world

    def start(self):
        world = self._world
        self._directory = StateDirectory(self.path)
        # The real identity is random, and decides who gets which partition. A seed must repeat.
        known = world.identities
        self._directory.worker_id = known.setdefault(self._directory.worker_id, f"w{len(known)}")
        self.monitor = Monitor(self.settings)
        transport = world.cluster.connect(
            session_timeout=SESSION_TIMEOUT, transaction_timeout=SESSION_TIMEOUT
        )
        try:
            self._worker = Worker(
                self.settings,
                transport,
                self._directory,
                self.monitor,
                Clock(lambda: world.now + self.clock_error, world.clock),
                _InlineExecutor(),
            )
        except BaseException:
            self._directory.close()
            raise
        self.is_up = True
        return self

    def step(self):
        self._worker.step()

    def stop(self):
        """As on SIGTERM, with a last checkpoint."""
        told = threading.Event()
        told.set()
        self._worker.run(told)
        self.kill()

    def kill(self, files=None):
        """As on SIGKILL: whatever closing tidies on disk is undone, back to `files`."""
        files = files or self.files()
        self.release()
        for path in self.path.iterdir():
            if path.name not in files:
                path.unlink()
        for name, content in files.items():
            (self.path / name).write_bytes(content)

    def release(self):
        self.is_up = False
        self._worker.close()
        self._directory.close()

    def files(self):
        return {path.name: path.read_bytes() for path in self.path.iterdir()}

    def wipe(self):
        shutil.rmtree(self.path)

    def checkpoints(self):
        """Oldest first."""
        return sorted(self.path.glob("checkpoint-*"))

    def exposition(self):
        registry = CollectorRegistry()
        registry.register(self.monitor.metrics)
        return generate_latest(registry).decode()

    def samples(self):
        families = text_string_to_metric_families(self.exposition())
        return [sample for family in families for sample in family.samples]

    def metric(self, name):
        """A series' value as Prometheus would read it, or None if it is absent."""
        return self.by_label(name, "name").get(self.settings.name)

    def by_label(self, name, label):
        samples = (each for each in self.samples() if each.name == f"streamnb_{name}")
        return {sample.labels[label]: sample.value for sample in samples}

    def counted(self, name, label):
        """The series of a labelled counter that have left zero."""
        return {key: value for key, value in self.by_label(name, label).items() if value}

    @property
    def outcomes(self):
        return self.counted("feedback_total", "outcome")

    @property
    def examples(self):
        return self.by_label("model_examples", "label")

    @property
    def is_learner(self):
        return self.is_up and self.metric("learner") == 1

    @property
    def phase(self):
        """What it is doing as the learner, or None."""
        term = self._worker.session and self._worker.session.term
        if term and term.role and term.role.is_writing_snapshot:
            return "snapshot"
        return term and term.state.name
