"""`streamnb demo` as a user runs it, with its own Apache Kafka and `streamnb run`."""

import os
import re
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest

from tests.support.site import Api
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("kafka_download")


@pytest.fixture
def demo(tmp_path):
    """Starts a demo, and returns it with its descendants once traffic flows."""
    started = []

    def start(*flags):
        # Neither of these settings may reach the demo's own service.
        (tmp_path / "streamnb.toml").write_text('feedback_topic = "elsewhere"\n')
        environment = os.environ | {"TMPDIR": str(tmp_path), "STREAMNB_NAME": "production"}
        process = subprocess.Popen(
            [sys.executable, "-m", "streamnb", "demo", *flags],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        started.append(process)
        head = ""
        while " predictions, " not in head:
            line = process.stdout.readline()
            assert line, head
            head += line
        assert "Kafka is on 127.0.0.1" in head and "generated" in head
        children = psutil.Process(process.pid).children(recursive=True)
        commands = [child.cmdline() for child in children]
        assert any("kafka.Kafka" in each for each in commands)
        assert any("run" in each for each in commands)
        process.page = re.search(r"The labelling page is at (\S+)/", head)[1]
        return process, children

    yield start
    for process in started:
        process.kill()
        process.communicate()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def finish(process, children, tmp_path):
    rest = process.stdout.read()
    assert process.wait() == 0 and "Traceback" not in rest, rest
    give_up = time.monotonic() + 10
    while (left := list(filter(is_alive, children))) and time.monotonic() < give_up:
        time.sleep(0.1)
    assert left == []
    assert list(tmp_path.glob("*streamnb*")) == [tmp_path / "streamnb.toml"]
    return rest


def test_it_learns_drifts_recovers_and_leaves_nothing(demo, tmp_path):
    out = finish(*demo("--duration", "4"), tmp_path)
    assert "4,000 messages sent, 4,000 predictions received" in out
    assert re.search(r"Drift reported by the service: by message 2,\d{3}\.", out), out
    assert float(re.search(r"(\S+)% at the end", out)[1]) > 88


@pytest.mark.slow
def test_impatient_signals_still_give_a_summary_and_leave_nothing(demo, tmp_path):
    process, children = demo("--duration", "10m")
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGINT):
        process.send_signal(number)
        time.sleep(0.02)
    assert "Summary:" in finish(process, children, tmp_path)


@pytest.mark.slow
def test_it_stays_while_its_page_is_open_and_a_label_there_changes_its_predictions(demo, tmp_path):
    process, children = demo("--duration", "4")
    api, closed = Api(process.page), threading.Event()

    def stay_open():
        """As the page does, whether or not the demo prints anything."""
        while not closed.wait(0.5):
            api.post("status", {"page": "tab"})

    page = threading.Thread(target=stay_open, daemon=True)
    page.start()

    def line_with(text):
        while text not in (line := process.stdout.readline()):
            assert line
        return line

    line_with("Give them a new class")
    for _ in range(3):
        message = until(
            lambda: next((x for x in api.get("review") if "voucher" in x["text"]), None),
            "a ticket on the new subject",
        )
        api.post("feedback", {"id": message["id"], "label": "sales"})
    assert "voucher" in line_with("sales (")
    closed.set()
    page.join()
    api.post("status", {"page": "tab", "closing": True})
    api.http.close()
    assert "4,000 messages sent" in finish(process, children, tmp_path)
