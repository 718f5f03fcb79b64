"""`streamnb run` and the other commands, as real processes."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
import urllib.request

from prometheus_client.parser import text_string_to_metric_families

from tests.support.waiting import PATIENCE, until

_ON_ALL = ("name", "output")  # labels that are not a metric's own
STREAMNB = (sys.executable, "-m", "streamnb")

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_LOG_LINE = re.compile(r"\d{4}-\d\d-\d\dT\S+ [A-Z]+ ")


class Worker:
    """One state directory, and each process that is started on it in turn."""

    def __init__(self, command, directory, environment):
        self.directory = directory
        self.process = None
        self.is_wanted = False  # it was started, and the test has not ended it
        self.runs = []  # each process's lines of output
        self._command, self._environment = command, environment

    @property
    def log(self):
        """Of the latest process."""
        return "".join(self.runs[-1])

    def start(self, *flags):
        assert self.process is None or self.process.poll() is not None
        # A pipe, because a limit on file sizes would silence a log file too.
        self.process = subprocess.Popen(
            [*self._command, *flags],
            cwd=self.directory.parent,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.is_wanted = True
        self.runs.append([])
        self._reader = threading.Thread(target=_collect, args=(self.process, self.runs[-1]))
        self._reader.start()
        return self

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        self.signal(signal.SIGKILL)
        return self.wait()

    def stop(self):
        """SIGTERM, which must end it with status 0. Returns the seconds that it took."""
        self.require_alive()
        began = time.monotonic()
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.log
        return time.monotonic() - began

    def wait(self):
        self.is_wanted = False
        status = self.process.wait(PATIENCE)
        self._reader.join()
        return status

    def refusal(self):
        """It must end by itself, in failure, with one line beside its log. Returns that line."""
        assert self.wait() > 0, self.log
        lines = [line for line in self.runs[-1] if not _LOG_LINE.match(line)]
        assert len(lines) == 1 and lines[0].startswith("Error: "), self.log
        return lines[0]

    def require_alive(self):
        if self.process.poll() is not None:
            raise AssertionError(f"{self.directory.name} ended with {self.wait()}:\n{self.log}")

    def get(self, path):
        """The page, or None if it is not served or is not a success."""
        self.require_alive()
        if not (address := re.search(r"metrics at (http://127\.0\.0\.1:\d+)/", self.log)):
            return None
        try:
            with _direct.open(address[1] + path, timeout=PATIENCE) as answer:
                return answer.read().decode()
        except OSError:
            return None

    def series(self, metric):
        """The first output's values of a metric by its own label, or under None if it has none."""
        lines = re.findall(rf"^streamnb_{metric}\{{.*\n", self.get("/metrics") or "", re.MULTILINE)
        return {
            next((x for k, x in sample.labels.items() if k not in _ON_ALL), None): sample.value
            for family in text_string_to_metric_families("".join(lines))
            for sample in family.samples
            if not sample.labels.get("output")
        }

    def metric(self, metric):
        return sum(self.series(metric).values())

    def is_ready(self):
        return self.get("/readyz") is not None

    def ready(self):
        until(self.is_ready, f"{self.directory.name} to be ready")
        return self

    def logs(self, text, **waiting):
        until(lambda: text in self.log or self.require_alive(), f"the line {text!r}", **waiting)

    def checkpoints(self):
        """Oldest first."""
        return sorted(self.directory.glob("checkpoint-*.snb"))


class Service:
    """The workers of one name, and the commands that speak to them."""

    def __init__(self, cluster, name, client, folder, flags=()):
        self.cluster, self.name, self.folder = cluster, name, folder
        self.workers = []
        self.environment = os.environ | {
            "STREAMNB_BOOTSTRAP_SERVERS": cluster.address,
            "STREAMNB_NAME": name,
            "STREAMNB_CLIENT": client,
            "STREAMNB_METRICS_PORT": "0",
        }
        self._flags = flags

    @property
    def running(self):
        return [worker for worker in self.workers if worker.is_wanted]

    def topic(self, role):
        return f"{self.name}.{role}"

    def start(self, *flags, directory=None):
        """A new worker. The flags hold for each of its starts."""
        directory = directory or self.folder / f"worker-{len(self.workers) + 1}"
        command = [*STREAMNB, "run", "--state-dir", str(directory), *self._flags, *flags]
        return self.launch(command, directory)

    def launch(self, command, directory):
        self.workers.append(Worker(command, directory, self.environment))
        return self.workers[-1].start()

    def learner(self):
        def only_learner():
            learners = [worker for worker in self.running if worker.metric("learner")]
            return len(learners) == 1 and learners[0]

        return until(only_learner, "one learner")

    def command(self, *arguments):
        """The standard output of a command, which must succeed."""
        ended = subprocess.run(
            [*STREAMNB, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    def close(self):
        """Kills what is left, and prints the logs, which pytest shows if the test failed."""
        for worker in self.workers:
            worker.kill()
            for number, lines in enumerate(worker.runs, 1):
                print(f"--- {worker.directory.name}, start {number}\n{''.join(lines)}", end="")


def _collect(process, lines):
    with process.stdout:
        for line in process.stdout:
            lines.append(line)
