"""The commands of docs/walkthrough.md, in order, as written but for their ports."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import urlopen

from tests.deploy.programs import ROOT, find
from tests.support.kafka import free_port

# What each foreground program prints once the reader may go on.
FOREGROUND = {
    "streamnb broker": "Kafka is ready",
    "streamnb run": "ready\n",
    "prometheus ": "Server is ready",
}


def eventually(check, what):
    give_up = time.monotonic() + 120
    while not (found := check()):
        assert time.monotonic() < give_up, what()
        time.sleep(0.2)
    return found


class Terminals:
    def __init__(self, folder, stack):
        self.printed = {}
        self._folder, self._stack = folder, stack
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._options = {"cwd": folder, "env": os.environ | {"PATH": path}, "encoding": "utf-8"}

    def run(self, command):
        ready = next((v for k, v in FOREGROUND.items() if command.startswith(k)), None)
        if ready:
            return self._start(command, ready)
        result = subprocess.run(["bash", "-ec", command], capture_output=True, **self._options)
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
        self.printed[" ".join(command.split()[:2])] = result.stdout
        return result.stdout

    def _start(self, command, ready):
        log = self._folder / f"{abs(hash(command))}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                ["bash", "-c", f"exec {command}"], stdout=file, stderr=file, **self._options
            )
        self._stack.callback(self._stop, process, log)
        eventually(lambda: ready in log.read_text() or process.poll() is not None, log.read_text)
        assert process.poll() is None, log.read_text()

    def _stop(self, process, log):
        process.send_signal(signal.SIGTERM)
        try:
            assert process.wait(60) == 0, log.read_text()
        finally:
            process.kill()


def commands(page):
    for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        if "pip install" not in block:  # the suite's own environment stands in for step 1
            yield from [block] if "<<EOF" in block else block.splitlines()


def scraped(port, metric):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/api/v1/query?query={metric}") as r:
        return [float(each["value"][1]) for each in json.load(r)["data"]["result"]]


def test_it_leads_to_a_monitored_classifier(tmp_path, kafka_download):
    find("prometheus")
    ports = {written: str(free_port()) for written in ("9092", "9464", "9091")}
    page = (ROOT / "docs/walkthrough.md").read_text()
    page = re.sub("|".join(ports), lambda match: ports[match[0]], page)
    for folder in ("docs", "deploy"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    with ExitStack() as stack:
        terminals = Terminals(tmp_path, stack)
        for command in commands(page):
            terminals.run(command)
            if command.startswith("streamnb train"):  # a reader types slower than a checkpoint
                eventually(
                    lambda: '"model_version":400' in terminals.run("streamnb inspect --json"),
                    lambda: terminals.printed,
                )
        eventually(
            lambda: scraped(ports["9091"], "streamnb_scored_labels") == [200],
            lambda: "Prometheus has not seen 200 scored labels",
        )
        assert scraped(ports["9091"], "streamnb_accuracy_ratio")[0] > 0.85
    printed = terminals.printed
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")
    assert printed["streamnb predict"].startswith("billing (")
    assert len(printed["streamnb tail"].splitlines()) == 200
    assert 'streamnb_accuracy_ratio{name="tickets"} 0.9' in printed["curl -s"]
