"""Each command, as a SASL user who holds the ACLs in the manual's tables and no others."""

import json
import re
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from streamnb.service.io.topics import prepare_snapshots, prepare_topics
from streamnb.service.settings import Settings
from tests.contract.rig import CLIENTS, Rig, read
from tests.support import site
from tests.support.llm import MODEL, StandIn
from tests.support.waiting import until
from tests.support.workers import STREAMNB, Service
from tests.transport.secure import PASSWORD, grant, revoke_all

MANUAL = Path(__file__).parents[2] / "docs" / "security.md"
ROW = re.compile(r"^\| (Topic|Group|TransactionalId) \| `(.+)`( as a prefix)? \| (.+) \|$", re.M)
COMMAND_ROW = re.compile(r"^\| (`[a-z].*`) \|(.*)\|(.*)\|(.*)\|(.*)\|(.*)\|$", re.M)
COLUMNS = [
    *(("TOPIC", cell) for cell in ("READ", "WRITE", "DESCRIBE DESCRIBE_CONFIGS", "DELETE")),
    ("GROUP", "DESCRIBE"),
]

pytestmark = pytest.mark.slow


def documented_rights(name):
    def constant(words):
        return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", words).upper()

    return {
        (constant(kind), resource.replace("NAME", name) + "*" * bool(prefix), constant(operation))
        for kind, resource, prefix, operations in ROW.findall(MANUAL.read_text(encoding="utf-8"))
        for operation in operations.split(", ")
    }


def rights_of_commands(name):
    def resource(word):
        return word.replace("NAME", name) if "NAME" in word else f"{name}.{word}"

    return {
        command: {
            (kind, resource(word), operation)
            for (kind, operations), cell in zip(COLUMNS, cells, strict=True)
            for operation in operations.split()
            for word in cell.replace(",", " ").split()
        }
        for commands, *cells in COMMAND_ROW.findall(MANUAL.read_text(encoding="utf-8"))
        for command in re.findall("`(.+?)`", commands)
    }


@pytest.fixture
def owner(name, secure_addresses):
    with Rig("kafka-python", name, secure_addresses["PLAINTEXT"]) as rig:
        prepare_topics(Settings(name=name), rig.transport)
        prepare_snapshots(Settings(name=name), rig.transport)
        yield rig


@pytest.fixture
def guests_service(name, owner, secure_addresses, tls_files, tmp_path):
    def make(client, rights):
        grant(owner.bootstrap_servers, rights)
        cluster = SimpleNamespace(address=secure_addresses["BOTH"])
        service = stack.enter_context(closing(Service(cluster, name, client, tmp_path)))
        service.environment |= {
            "STREAMNB_SECURITY_PROTOCOL": "SASL_SSL",
            "STREAMNB_SSL_CA_FILE": tls_files["ca"],
            "STREAMNB_SASL_MECHANISM": "SCRAM-SHA-512",
            "STREAMNB_SASL_USERNAME": "guest",
            "STREAMNB_SASL_PASSWORD": PASSWORD,
            "STREAMNB_LOG_LEVEL": "debug",
        }
        return service

    with ExitStack() as stack:
        yield make


@pytest.mark.parametrize("client", CLIENTS)
def test_the_listed_acls_are_enough_and_the_password_shows_nowhere(
    client, name, owner, guests_service
):
    service = guests_service(client, documented_rights(name))
    owner.publish(f"{name}.messages", b'{"id": "1", "text": "please refund me"}', b"{broken")
    owner.publish(f"{name}.feedback", b'{"id": "1", "label": "refund"}')
    assert json.loads(service.command("check", "--json"))["ok"]
    worker = service.start("--checkpoint-interval", "500ms")

    until(lambda: worker.metric("model_examples") == 1, "the label to be learnt")
    owner.publish(f"{name}.messages", b'{"id": "2", "text": "a refund please"}')
    _, second = read(owner.reader(f"{name}.predictions"), 2)
    (dead_letter,) = read(owner.reader(f"{name}.dead-letters"), 1)
    read(owner.reader(f"{name}.snapshots"), 1)
    metrics = worker.get("/metrics")
    worker.stop()
    inspected = service.command("inspect", "--state-dir", worker.directory)

    assert json.loads(second.value)["label"] == "refund"
    assert dead_letter.value == b"{broken"
    assert [
        x for x in worker.log.splitlines() if " WARNING " in x and "invalid_json" not in x
    ] == []
    assert "refund" in metrics and "refund" in inspected
    assert PASSWORD not in worker.log + metrics + inspected
    stored = [file.read_bytes() for file in worker.directory.rglob("*") if file.is_file()]
    assert stored and not any(PASSWORD.encode() in content for content in stored)


def test_where_kafka_needs_a_login_serve_makes_a_token(name, owner, guests_service):
    service = guests_service("kafka-python", rights_of_commands(name)["serve"])
    server = service.launch([*STREAMNB, "serve", "--http-port", "0"], service.folder / "serve")
    server.logs("the page is at")
    address = re.search(r"the page is at (\S+)/", server.log)[1]
    token = re.search(r"needs a token: (\S+)", server.log)[1]
    with site.client(address) as stranger, site.client(address, token) as user:
        assert stranger.get("/v1/review").status_code == 401
        assert user.get("/v1/review").status_code == 503  # no worker has run


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_a_worker_that_lacks_one_stops_and_names_it(client, name, owner, guests_service):
    missing = ("TOPIC", f"{name}.predictions", "WRITE")
    describe = ("TOPIC", f"{name}.predictions", "DESCRIBE")  # which Write had implied
    service = guests_service(client, documented_rights(name) - {missing} | {describe})
    owner.publish(f"{name}.messages", b'{"id": "1", "text": "hello"}')

    worker = service.start()

    # The confluent client does not say which of a transaction's topics it was.
    others = "( or [^ ]+)*" if client == "confluent" else ""
    assert re.search(
        f"{name}.predictions{others}: not authorised; grant this user Write", worker.refusal()
    )
    assert PASSWORD not in worker.log
    assert owner.committed(f"{name}.messages").get(0, 0) == 0


def test_a_worker_with_no_right_to_snapshots_or_to_delete_warns_and_works(
    name, owner, guests_service
):
    rights = documented_rights(name)
    fewer = {each for each in rights if "DELETE" not in each and f"{name}.snapshots" not in each}
    service = guests_service("confluent", fewer)
    owner.publish(f"{name}.messages", b'{"id": "1", "text": "hello", "label": "a"}')

    worker = service.start("--checkpoint-interval", "500ms")

    worker.logs("a worker with an empty disk replays the log")
    owner.publish(f"{name}.messages", b'{"id": "2", "text": "hello", "label": "b"}')
    until(lambda: worker.metric("model_examples") == 2, "both labels to be learnt")


@pytest.mark.timeout(900)
def test_each_command_works_with_its_listed_acls(name, owner, guests_service, tmp_path):
    address, rights = owner.bootstrap_servers, rights_of_commands(name)
    guest = guests_service("kafka-python", rights["send"])
    (tmp_path / "f.csv").write_text("id,text,label\n1,refund me,a\n2,my parcel,b\n3,hello,c\n")

    def allow_only(some):
        revoke_all(address)
        grant(address, some)

    def run(command, *arguments):
        allow_only(rights.pop(command))
        return guest.command(*command.split(), *arguments)

    cluster = SimpleNamespace(address=address)
    with closing(Service(cluster, name, "kafka-python", tmp_path)) as service:
        worker = service.start("--checkpoint-interval", "500ms")
        run("send", "f.csv", "--feedback-delay", 1)
        run("label", "3", "d", "--source", "ann")
        run("train", "f.csv")
        assert len(run("tail", "--from-beginning", "--limit", 3).splitlines()) == 3
        run("tail --dead-letters", "--no-follow")
        run("diagnose")
        allow_only(rights.pop("teach"))
        owner.publish(f"{name}.messages", b'{"id": "4", "text": "anyone there?"}')
        with StandIn(lambda call: {"label": "none of these"}) as llm:
            flags = "--llm-url", llm.url, "--llm-model", MODEL
            teacher = guest.launch([*STREAMNB, "teach", *flags], tmp_path / "teach")
            until(lambda: teacher.metric("teacher_calls_total"), "a call")
            teacher.stop()
        run("classes")
        run("suspects")
        run("retract", "--source", "ann")
        run("rebuild", "--alpha", 0.5)
        run("classes rename", "a", "refunds")
        run("classes retire", "b")
        assert "Erased 1 labelled" in run("erase", "--containing", "hello")
        assert [json.loads(row)["label"] for row in run("export").splitlines()] == ["refunds"]
        allow_only(rights["backup"])
        guest.command("backup", "earlier.snb")
        run("restore --replace", "earlier.snb")
        worker.stop()
