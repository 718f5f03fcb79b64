"""The dashboard, the alerts and their pages, against each other and the code."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from streamnb.service.observe.metrics import METRICS, Metrics
from streamnb.teacher.metrics import METRICS as TEACHER_METRICS
from tests.deploy.programs import DEPLOY, ROOT, run
from tests.deploy.queries import ALERTS, DASHBOARD, PANELS

METRICS_PAGE = (ROOT / "docs/metrics.md").read_text()
RUNBOOK = (ROOT / "docs/runbook.md").read_text()


def test_the_dashboard_is_what_its_generator_prints():
    printed = subprocess.check_output([sys.executable, DEPLOY / "grafana/dashboard.py"])
    assert json.loads(printed) == DASHBOARD


def test_the_dashboard_can_be_provisioned():
    [source] = yaml.safe_load((DEPLOY / "grafana/datasources.yml").read_text())["datasources"]
    users = [*PANELS, *DASHBOARD["annotations"]["list"], DASHBOARD["templating"]["list"][0]]
    assert {each["datasource"]["uid"] for each in users} == {source["uid"]}
    assert DASHBOARD["uid"] == "streamnb"
    assert "id" not in DASHBOARD


def test_every_panel_has_a_unit_a_description_and_the_chosen_name():
    for panel in PANELS:
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert len(panel["description"].splitlines()) == 1
        assert panel["gridPos"]["x"] + panel["gridPos"]["w"] <= 24
        for target in panel["targets"]:
            assert not re.search(r'\bstreamnb_\w+\b(?!\{name="\$name")', target["expr"])


def test_prometheus_accepts_its_settings_and_the_alerts_pass_their_tests():
    run("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    run("promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yml")


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alert_has_a_firing_case_a_silent_case_and_a_runbook_entry(alert):
    tests = yaml.safe_load((DEPLOY / "prometheus/alerts_test.yml").read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    fires = {bool(case["exp_alerts"]) for case in cases if case["alertname"] == alert}
    assert fires == {True, False}
    assert ALERTS[alert]["annotations"]["runbook"] == f"docs/runbook.md#{alert.lower()}"
    assert f"\n## {alert}\n" in RUNBOOK


def test_the_runbook_names_only_alerts_and_metrics_that_exist():
    assert set(re.findall(r"Streamnb\w+", RUNBOOK)) == set(ALERTS)
    for metric in re.findall(r"streamnb_(\w+)", RUNBOOK):
        assert metric.removesuffix("_total") in METRICS


def test_the_metrics_page_lists_every_metric_with_its_type_and_label():
    rows = re.findall(r"^\| `streamnb_(\w+)(?:\{([\w,]+)\})?` \| (\w+) \|", METRICS_PAGE, re.M)
    assert sorted(rows) == sorted(
        (key + "_total" * (kind == "counter"), label or "", kind)
        for key, (kind, label, _) in (METRICS | TEACHER_METRICS).items()
    )


def test_the_manual_explains_every_label_value():
    counters = Metrics("any").by_label
    records_page = (ROOT / "docs/records.md").read_text()
    pages = {"feedback": records_page, "lessons": METRICS_PAGE, "drift_events": METRICS_PAGE}
    for key, page in pages.items():
        assert [value for value in counters[key] if f"`{value}`" not in page] == []
