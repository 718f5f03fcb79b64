"""Real Kafka, two workers and Prometheus, set up as in Compose, under drifting traffic."""

import json
import math
import re
import subprocess
import sys
import time

import pytest
from kafka import KafkaConsumer

from streamnb.service.observe.metrics import METRICS
from tests.deploy.programs import DOCKERFILE, find, run
from tests.deploy.queries import ALERTS, DASHBOARD, PANELS
from tests.deploy.stack import Stack, get
from tests.support.cluster import Cluster
from tests.support.llm import MODEL, StandIn
from tests.support.site import Api

pytestmark = pytest.mark.slow

# Empty by design while nothing is dead-lettered, and with no tenants or tags.
MAY_BE_EMPTY = {
    ("Dead letters", "{{reason}}"),
    ("Busiest tenants", "{{tenant}}"),
    ("Tenants served worst", "{{tenant}}"),
}
NOT_EXPORTED = {"model_tenants", "tenant_labels", "tenant_disagreement_ratio", "micro_f1_ratio"}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    find("prometheus")
    with Stack(tmp_path_factory.mktemp("stack")) as stack:
        stack.services["streamnb"]["environment"]["STREAMNB_TARGET_PRECISION"] = "0.8"
        stack.start_kafka()
        for port in stack.worker_ports:
            stack.start_worker(port)
        stack.start_prometheus()
        stack.wait_for("two workers", lambda: stack.values("streamnb_ready") == [1, 1])
        stack.send_traffic(seconds=8)
        settled = "sum(streamnb_lag_records) + sum(changes(streamnb_model_version[3s]))"
        stack.wait_for("the workers to catch up", lambda: stack.values(settled) == [0])
        llm = stack.enter_context(StandIn(first_class))
        stack.start_teacher(llm.url, MODEL)
        stack.wait_for("the teacher", lambda: stack.values("streamnb_teacher_calls_left"))
        producer = Cluster(stack.on_loopback(":9092")).producer()
        producer.produce("streamnb.messages", json.dumps({"id": "new", "text": "zzz qqq"}))
        assert producer.flush(60) == 0
        stack.wait_for("its label", lambda: stack.values("streamnb_teacher_agreement_ratio"))
        stack.wait_for("the workers to catch up", lambda: stack.values(settled) == [0])
        yield stack


def first_class(call):
    return {"label": call.schema["properties"]["label"]["enum"][0]}


def as_grafana_sends(expression):
    expression = expression.replace("$name", "streamnb").replace("$output", "")
    return expression.replace("$__rate_interval", "5s")


def numbers(stack, expression, instant=False):
    query, now = as_grafana_sends(expression), time.time()
    if instant:
        values = stack.values(query)
    else:
        result = stack.api("query_range", query=query, start=now - 300, end=now, step=1)["result"]
        values = [float(value) for series in result for _, value in series["values"]]
    return [value for value in values if math.isfinite(value)]


def test_every_query_of_every_panel_gets_data(stack):
    empty = {
        (panel["title"], target["legendFormat"])
        for panel in PANELS
        for target in panel["targets"]
        if not numbers(stack, target["expr"], target["instant"])
    }
    linux_only = set() if sys.platform == "linux" else {("Memory", "{{instance}}")}
    assert empty == MAY_BE_EMPTY | linux_only


def test_the_variable_offers_the_models_name(stack):
    variable, _ = DASHBOARD["templating"]["list"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
    assert stack.api(f"label/{label}/values", **{"match[]": metric}) == ["streamnb"]


def test_drift_fires_its_alert_marks_the_graphs_and_shows_in_the_top_row(stack):
    assert stack.values('ALERTS{alertname="StreamnbDrift", alertstate="firing"}') == [1]
    [annotation] = DASHBOARD["annotations"]["list"]
    assert numbers(stack, annotation["expr"])
    [drifting] = [panel for panel in PANELS if panel["title"] == "Is it drifting?"]
    assert numbers(stack, drifting["targets"][0]["expr"], instant=True) == [1]


def test_every_alert_evaluates_on_series_that_exist(stack):
    rules = [rule for group in stack.api("rules")["groups"] for rule in group["rules"]]
    assert {rule["name"]: rule["health"] for rule in rules} == dict.fromkeys(ALERTS, "ok")
    for alert in ALERTS.values():
        for selector in re.findall(r"streamnb_\w+(?:\{.*?\})?", alert["expr"]):
            assert stack.values(selector), selector
    for healthy in ("NoLearner", "CheckpointStale", "DeadLetters", "FeedbackStopped"):
        assert stack.values(ALERTS[f"Streamnb{healthy}"]["expr"]) == []


def test_both_workers_predict_and_only_the_learner_reports_quality(stack):
    assert min(stack.values("streamnb_messages_total")) > 0
    assert sorted(stack.values("streamnb_learner")) == [0, 1]
    assert len(stack.values("streamnb_accuracy_ratio")) == 1
    assert stack.values("streamnb_accuracy_ratio unless streamnb_learner == 1") == []
    assert len(set(stack.values("streamnb_model_version"))) == 1


def test_each_worker_has_its_own_state_on_the_volume(stack):
    directories = [path for path in stack.volume.iterdir() if path.is_dir()]
    assert sorted(path.name for path in directories if any(path.iterdir())) == ["1", "2"]


def test_the_address_published_to_the_host_reaches_the_topics(stack):
    [port] = stack.services["kafka"]["ports"]
    consumer = KafkaConsumer(bootstrap_servers=stack.on_loopback(f":{port['target']}"))
    try:
        assert len(consumer.partitions_for_topic("streamnb.messages")) == 6
    finally:
        consumer.close()


def test_promtool_finds_no_fault_and_every_metric_is_exported(stack):
    pages = [get(port, "/metrics")[1] for port in stack.worker_ports]
    for page in (*pages, get(stack.teacher_port, "/metrics")[1]):
        run("promtool", "check", "metrics", stdin=page)
    exported = re.findall(r"^# TYPE streamnb_(\w+?)(?:_total)? ", "".join(pages), re.M)
    assert set(exported) == set(METRICS) - NOT_EXPORTED


def passes_health_check(environment):
    _, *arguments = json.loads(re.search(r"^HEALTHCHECK.*\n\s+CMD (.*)", DOCKERFILE, re.M)[1])
    return subprocess.run([sys.executable, *arguments], env=environment).returncode == 0


def test_the_images_health_check_passes_on_a_ready_worker(stack):
    assert passes_health_check(stack.worker_environment(stack.worker_ports[0]))


def test_the_serve_profile_is_healthy_and_follows_the_workers_target(stack):
    port, environment = stack.start_serve("sesame")
    assert passes_health_check(environment)
    assert get(port, "/v1/review")[0] == 401
    run("promtool", "check", "metrics", stdin=get(port, "/metrics")[1])
    api = Api(f"http://127.0.0.1:{port}", "sesame")
    with api.http:
        offered, overview = api.get("review"), api.get("overview")
    assert offered and all(each["uncertain"] or each["audit"] for each in offered)
    assert overview["target"] == 0.8 and 0 < overview["coverage"] <= 1
    assert overview["curve"][-1]["coverage"] == 1
    assert overview["curve"][-1]["precision"] == pytest.approx(overview["accuracy"])
