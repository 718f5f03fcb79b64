"""Prints the dashboard: python deploy/grafana/dashboard.py > deploy/grafana/dashboard.json"""

import json

from grafana_foundation_sdk.builders.dashboard import (
    AnnotationQuery,
    Dashboard,
    QueryVariable,
    Row,
    TextBoxVariable,
)
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DashboardCursorSync, VariableRefresh
from operation_rows import FEEDBACK, MODEL, SERVICE, TEACHER
from panels import PROMETHEUS
from promql import DRIFT
from quality_rows import AT_A_GLANCE, DECIDING, OUTPUTS_AND_TENANTS, QUALITY


def dashboard():
    board = (
        Dashboard("streamnb")
        .uid("streamnb")
        .tags(["streamnb"])
        .refresh("5s")
        .time("now-15m", "now")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(
            QueryVariable("name")
            .label("Model")
            .datasource(PROMETHEUS)
            .query("label_values(streamnb_info, name)")
            .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        )
        # A list could not offer the first output, as Prometheus drops a label that is empty.
        .with_variable(
            TextBoxVariable("output").label("Output (empty: the first)").default_value("")
        )
        .annotation(
            AnnotationQuery()
            .name("Drift")
            .datasource(PROMETHEUS)
            .enable(True)
            .icon_color("orange")
            .expr(f"sum by (kind) (increase({DRIFT}[$__rate_interval])) > 0")
        )
    )
    for panel in AT_A_GLANCE:
        board.with_panel(panel)
    rows = {
        "Quality": QUALITY,
        "Deciding": DECIDING,
        "Outputs and tenants": OUTPUTS_AND_TENANTS,
        "Feedback": FEEDBACK,
        "Teacher": TEACHER,
        "Model": MODEL,
        "Service": SERVICE,
    }
    for title, panels in rows.items():
        board.with_row(Row(title))
        for panel in panels:
            board.with_panel(panel)

    document = json.loads(JSONEncoder().encode(board.build()))
    # The SDK has no builder for these options of Prometheus annotations.
    document["annotations"]["list"][0] |= {"step": "5s", "titleFormat": "Drift: {{kind}}"}
    for number, panel in enumerate(document["panels"], 1):
        panel["id"] = number
    return document


if __name__ == "__main__":
    print(json.dumps(dashboard(), indent=2, sort_keys=True))
