"""The commands of the manual's step-by-step guides, in order, as written but for their ports."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
from confluent_kafka import Producer

from streamnb.broker.ports import free_port
from streamnb.transport.base import Connection
from streamnb.transport.clients import connect
from tests.deploy.programs import ROOT, find
from tests.support.debezium import Connect, Postgres
from tests.support.llm import MODEL, StandIn
from tests.support.registry import StandInRegistry, context
from tests.support.tickets import SERIALIZERS, tickets

pytestmark = pytest.mark.slow

# What each foreground program prints once the reader may go on.
FOREGROUND = {
    "streamnb broker": "Kafka is ready",
    "streamnb run": "ready\n",
    "streamnb serve": "serving version",
    "streamnb teach": "uncertain messages go to",
    "prometheus ": "Server is ready",
}


def eventually(check, what):
    give_up = time.monotonic() + 120
    while not (found := check()):
        assert time.monotonic() < give_up, what()
        time.sleep(0.2)
    return found


class Terminals:
    def __init__(self, folder, stack, environment=None):
        self.printed = {}
        self._folder, self._stack = folder, stack
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path} | (environment or {})
        self._options = {"cwd": folder, "env": environment, "encoding": "utf-8"}

    def run(self, command):
        ready = next((v for k, v in FOREGROUND.items() if command.startswith(k)), None)
        if ready:
            return self._start(command, ready)
        result = subprocess.run(["bash", "-ec", command], capture_output=True, **self._options)
        status = 1 if command.endswith("# exits 1") else 0
        assert result.returncode == status, f"{command}\n{result.stdout}{result.stderr}"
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


def section(file, first, after, replacements):
    page = (ROOT / "docs" / file).read_text()
    page = page.split(f"\n## {first}\n")[1].split(f"\n## {after}\n")[0]
    return re.sub("|".join(replacements), lambda match: replacements[match[0]], page)


def scraped(port, metric):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/api/v1/query?query={metric}") as r:
        return [float(each["value"][1]) for each in json.load(r)["data"]["result"]]


@pytest.mark.timeout(600)  # with a cold cache, the first command compiles the model
def test_it_leads_to_a_monitored_classifier(tmp_path, kafka_download):
    find("prometheus")
    ports = {written: str(free_port()) for written in ("9092", "9464", "9091")}
    page = section("walkthrough.md", "1. Install", "Next", ports)
    for folder in ("docs", "deploy"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    with ExitStack() as stack:
        terminals = Terminals(tmp_path, stack)
        for command in commands(page):
            terminals.run(command)
            if command == "streamnb run":  # a reader types slower than a checkpoint
                eventually(
                    lambda: (
                        '"model_version":400' in terminals.run("streamnb inspect --json || true")
                    ),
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


def test_the_path_for_moderating(tmp_path, bootstrap_servers, name):
    rows = "".join(f"{x['id']},{x['body']},{x['team']}\n" for x in tickets(400))
    (tmp_path / "labelled.csv").write_text(f"id,text,label\n{rows}")
    port, ours = str(free_port()), {"comments": name, "localhost:9092": bootstrap_servers}
    page = section("deciding.md", "The steps", "When a prediction is uncertain", ours)
    ours = {"STREAMNB_METRICS_PORT": "0", "STREAMNB_HTTP_PORT": port}
    with ExitStack() as stack:
        terminals = Terminals(tmp_path, stack, ours)
        for command in commands(page):
            terminals.run(command)
        ask = f"curl -s http://127.0.0.1:{port}/v1/predict -H content-type:application/json -d"
        message = json.dumps({"text": next(iter(tickets(1)))["body"]})
        eventually(
            lambda: '"uncertain":false' in terminals.run(f"{ask} {shlex.quote(message)}"),
            lambda: terminals.printed,
        )
    assert (tmp_path / "report.png").read_bytes().startswith(b"\x89PNG")


def test_the_path_with_no_labels(tmp_path, bootstrap_servers, name):
    def answer(call):
        return {"label": "billing" if "charged" in call.text else "shipping"}

    with StandIn(answer) as llm, ExitStack() as stack:
        ours = {"localhost:9092": bootstrap_servers, "9464": "0", "routing": name}
        ours |= {"http://localhost:11434/v1": llm.url, "llama3.2": MODEL}
        terminals = Terminals(tmp_path, stack)
        page = section("teacher.md", "The steps", "What is sent", ours)
        *_, consumed = map(terminals.run, commands(page))
    assert sorted(consumed.splitlines()) == [
        "T-1 goes to billing by teacher {'text': 'I was charged twice'}",
        "T-2 goes to shipping by teacher {'text': 'My parcel never came'}",
    ]
    assert len(llm.calls[0].schema["properties"]["label"]["enum"]) == 6


@pytest.mark.parametrize(("kind", "client"), [("avro", "kafka-python"), ("protobuf", "confluent")])
def test_the_path_for_a_schema_registry(tmp_path, bootstrap_servers, name, kind, client):
    with ExitStack() as stack:
        registry = stack.enter_context(closing(StandInRegistry()))
        topic, (old, new, _) = f"{name}.tickets", SERIALIZERS[kind](registry, {})
        producer = Producer({"bootstrap.servers": bootstrap_servers})
        with closing(connect(Connection(bootstrap_servers, "confluent"))) as transport:
            transport.create(topic, 1, {})
        for row in tickets(10):
            producer.produce(topic, (old if row["id"] < 5 else new)(row, context(topic)))
        assert producer.flush(60) == 0
        ours = {"localhost:9092": bootstrap_servers, "http://localhost:8081": registry.url}
        ours |= {"9464": "0", "routing": name, "shop.tickets": topic}
        page = section("topics.md", "Schema Registry", "Protobuf with no registry", ours)
        terminals = Terminals(tmp_path, stack, {"STREAMNB_CLIENT": client})
        printed = [terminals.run(command) for command in commands(page)]
        eventually(lambda: labels(terminals).get("7") == "billing", lambda: terminals.printed)
    assert re.search("`(Try these settings.*?)`", page)[1] + "\n" in printed[1]
    assert "10 would be used" in printed[3]
    assert terminals.printed["streamnb tail"].splitlines()[-1].startswith("10  shipping")


@pytest.mark.timeout(600)  # the first run downloads Kafka Connect and Debezium
def test_the_path_for_debezium_on_real_postgresql_and_connect(tmp_path, bootstrap_servers, name):
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(Postgres()))
        rows = ", ".join(f"({x['id']}, '{x['body']}', '{x['team']}')" for x in tickets(10))
        postgres.execute(
            "CREATE TABLE tickets (id int PRIMARY KEY, body text, team text, seen int);"
            # Stored apart from its row, a long body is left out of an update's event.
            "ALTER TABLE tickets ALTER body SET STORAGE EXTERNAL;"
            f"INSERT INTO tickets VALUES {rows}"
        )
        stack.enter_context(closing(Connect(tmp_path, bootstrap_servers, postgres, name)))
        ours = {"localhost:9092": bootstrap_servers, "9464": "0", "routing": name, "shop": name}
        ours["psql"] = str(postgres.programs / "psql")
        terminals = Terminals(tmp_path, stack, postgres.environment)
        for command in commands(section("topics.md", "Debezium", "the end", ours)):
            # A reader takes a moment. A label that comes with its row may be learnt before it.
            if "UPDATE" in command:
                tail = "streamnb tail --no-follow"
                eventually(lambda x=tail: "1001" in terminals.run(x), lambda: terminals.printed)
            terminals.run(command)
        long_body = "my parcel is lost " * 1_000
        postgres.execute(
            f"INSERT INTO tickets VALUES (1002, '{long_body}');"
            "UPDATE tickets SET seen = 1 WHERE id = 1002;"
            "UPDATE tickets SET team = 'lost' WHERE id = 1002;"
            "UPDATE tickets SET seen = 2 WHERE id = 1002;"
            "DELETE FROM tickets WHERE id = 1002"
        )
        eventually(lambda: "1002" in labels(terminals), lambda: terminals.printed)
        postgres.execute("INSERT INTO tickets VALUES (1003, 'lost', 'lost')")
        eventually(lambda: "1003" in labels(terminals), lambda: terminals.printed)
        learnt = {row["id"]: row for row in exported(terminals)}
        lines = terminals.run("streamnb tail --from-beginning --no-follow --json").splitlines()
        assert terminals.run("streamnb tail --dead-letters --from-beginning --no-follow") == ""
    predicted = [(each["id"], each["label"]) for each in map(json.loads, lines)]
    assert len(predicted) == 13
    assert (predicted[10], predicted[12]) == (("1001", "billing"), ("1003", "lost"))
    assert (learnt["1001"]["label"], learnt["1002"]["label"]) == ("refunds", "lost")
    assert learnt["1002"]["text"] == long_body


def exported(terminals):
    return [json.loads(line) for line in terminals.run("streamnb export").splitlines()]


def labels(terminals):
    return {row["id"]: row["label"] for row in exported(terminals)}
