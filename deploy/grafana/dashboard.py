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
from panels import PROMETHEUS, SHARE, bars, figure, graph

from streamnb.service.observe.metrics import BY_OUTPUT


def series(metric, *matchers):
    of_output = ['output="$output"'] * (metric.removesuffix("_total") in BY_OUTPUT)
    selector = ", ".join(['name="$name"', *of_output, *matchers])
    return f"streamnb_{metric}{{{selector}}}"


def highest(metric):
    """Workers repeat the model's gauges, and two may be scraped as learner during a takeover."""
    return f"max({series(metric)})"


def by_class(metric):
    return f"max by (label) ({series(metric)})"


def largest(metric, by):
    """The last of the labels may be empty, and a bar needs a name."""
    last = by.rpartition(" ")[2]
    named = f'label_replace(max by ({by}) ({series(metric)}), "{last}", "(none)", "{last}", "")'
    return f"sort_desc(topk(10, {named}))"


def rate(metric, *matchers, by=None):
    total = f"sum by ({by}) " if by else "sum"
    return f"{total}(rate({series(metric, *matchers)}[$__rate_interval]))"


def percentiles(histogram):
    buckets = rate(f"{histogram}_bucket", by="le")
    return {
        "median": f"histogram_quantile(0.5, {buckets})",
        "99th percentile": f"histogram_quantile(0.99, {buckets})",
    }


ACCURACY, BASELINE = highest("accuracy_ratio"), highest("baseline_accuracy_ratio")
MARGIN, UNFAMILIAR = highest("accuracy_margin_ratio"), highest("unfamiliar_ratio")
COVERAGE, CERTAIN_ACCURACY = highest("coverage_ratio"), highest("certain_accuracy_ratio")
EACH_ACCURACY = 'max by (output) (streamnb_accuracy_ratio{name="$name"})'
MESSAGES = rate("messages_total")
LABELLED = rate("lessons_total", 'origin=~"feedback|message"')
DRIFT = 'streamnb_drift_events_total{name="$name"}'  # of any output

AT_A_GLANCE = [
    figure(
        "Is it right?",
        "Accuracy on recent messages and its 95% margin, beside always giving the commonest label.",
        SHARE,
        {"accuracy": ACCURACY, "give or take": MARGIN, "baseline": BASELINE},
        width=6,
        colours={None: "text"},
    ).no_value("Not known"),
    figure(
        "Lead over baseline",
        "Accuracy less the baseline: at or under zero, the model adds nothing.",
        SHARE,
        {"lead": f"{ACCURACY} - {BASELINE}"},
        width=3,
        colours={None: "red", 0: "orange", 0.02: "green"},
    ).no_value("Not known"),
    figure(
        "What is automated?",
        "The share that is certain, how often those are right, and the share that is unfamiliar.",
        SHARE,
        {"coverage": COVERAGE, "right": CERTAIN_ACCURACY, "unfamiliar": UNFAMILIAR},
        width=6,
        colours={None: "text"},
    ).no_value("No predictions yet"),
    figure(
        "Is it drifting?",
        "Whether drift of any kind began in the last 15 minutes.",
        "none",
        {"drifting": f"sum(increase({DRIFT}[15m])) > bool 0"},
        width=3,
        colours={None: "green", 1: "orange"},
        words={0: "Steady", 1: "Drifting"},
    ),
    figure(
        "Is it keeping up?",
        "Offsets that the workers have yet to read, over all inputs.",
        "suffix: behind",
        {"lag": f"sum({series('lag_records')})"},
        width=3,
        colours={None: "green", 1000: "orange", 100_000: "red"},
    ),
    figure(
        "Is it learning?",
        "Whether a ready worker holds the learner's role.",
        "none",
        {"learner": f"max({series('learner')} * {series('ready')}) or vector(0)"},
        width=3,
        colours={None: "red", 1: "green"},
        words={0: "No", 1: "Yes"},
    ),
]

QUALITY = [
    graph(
        "Accuracy",
        "Of recent messages, with its 95% interval; it is absent if labels are only corrections.",
        SHARE,
        {
            "accuracy": ACCURACY,
            "at least": f"{ACCURACY} - {MARGIN}",
            "at most": f"clamp_max({ACCURACY} + {MARGIN}, 1)",
            "corrected": highest("corrected_ratio"),
            "baseline": BASELINE,
            "macro-F1": highest("macro_f1_ratio"),
            "implied by confidence": f"avg({series('implied_accuracy_ratio')})",
        },
        width=12,
    ),
    graph(
        "Log-loss",
        "How surprised the model was by the true labels; lower is better.",
        "suffix: nats",
        {"log-loss": highest("log_loss")},
        width=6,
    ),
    graph(
        "Calibration error",
        "The expected gap between a prediction's confidence and its chance of being right.",
        SHARE,
        {"calibration error": highest("calibration_error_ratio")},
        width=6,
    ).axis_soft_max(0.2),
    bars(
        "Lowest precision",
        "The ten classes whose predictions are least often right.",
        SHARE,
        {"{{label}}": f"sort(bottomk(10, {by_class('precision_ratio')}))"},
    ),
    bars(
        "Lowest recall",
        "The ten classes whose messages are least often found.",
        SHARE,
        {"{{label}}": f"sort(bottomk(10, {by_class('recall_ratio')}))"},
    ),
    graph(
        "Drift without labels",
        "Signs of change that show before any label does, on the worker that sees most of each.",
        SHARE,
        {
            "unfamiliar messages": UNFAMILIAR,
            "never-seen words": highest("unseen_words_ratio"),
            "shift in predicted classes": highest("class_shift_ratio"),
            "marked uncertain": f"{rate('uncertain_predictions_total')} / {MESSAGES}",
        },
    ),
]

DECIDING = [
    graph(
        "Automation",
        "Certain predictions: their share, and their precision beside each target.",
        SHARE,
        {
            "coverage": COVERAGE,
            "right when certain": CERTAIN_ACCURACY,
            "target {{label}}": by_class("target_precision_ratio"),
            "achieved {{label}}": by_class("achieved_precision_ratio"),
        },
    ),
    bars(
        "Commonest confusions",
        "The share of all messages that are of the first class and were given the second.",
        SHARE,
        {"{{label}} as {{predicted}}": largest("confusion_ratio", by="label, predicted")},
        whole=False,
    ),
    bars(
        "Busiest sources",
        "How many of the latest scored labels each source gave; `streamnb diagnose` names them.",
        "short",
        {"{{source}}": largest("source_labels", by="source")},
        width=4,
    ),
    bars(
        "Sources that disagree",
        "The share of each source's labels that differ from the prediction.",
        SHARE,
        {"{{source}}": largest("source_disagreement_ratio", by="source")},
        width=4,
    ),
]

OUTPUTS_AND_TENANTS = [
    graph(
        "Accuracy of each output",
        "Type one's name into Output, above, to see it in the other panels.",
        SHARE,
        {"{{output}}": f'label_replace({EACH_ACCURACY}, "output", "(first)", "output", "")'},
    ),
    bars(
        "Busiest tenants",
        "How many of the latest scored labels each tenant has.",
        "short",
        {"{{tenant}}": largest("tenant_labels", by="tenant")},
    ),
    bars(
        "Tenants served worst",
        "The share of a busy tenant's labels that differ from the prediction.",
        SHARE,
        {"{{tenant}}": largest("tenant_disagreement_ratio", by="tenant")},
    ),
]

FEEDBACK = [
    graph(
        "Feedback by outcome",
        "Feedback records settled each second, by what became of them.",
        "cps",
        {"{{outcome}}": rate("feedback_total", by="outcome")},
        width=6,
    ),
    graph(
        "Share of messages labelled",
        "Labels from feedback or in messages, over messages; late labels can take it past 100%.",
        SHARE,
        {"labelled": f"{LABELLED} / ({MESSAGES} > 0)"},
        width=6,
    ),
    graph(
        "Label delay",
        "From a message to its first feedback; accuracy is about this far behind.",
        "s",
        percentiles("label_delay_seconds"),
        width=6,
    ),
    graph(
        "Labels waiting",
        "Labels whose message has not come; a steady climb means that ids do not match.",
        "short",
        {"waiting": highest("labels_waiting")},
        width=6,
    ),
]

TEACHER = [
    graph(
        "Calls to the LLM",
        "Calls each second by how they ended, errors included. Empty unless `teach` runs.",
        "cps",
        {"{{outcome}}": rate("teacher_calls_total", by="outcome")},
        width=6,
    ),
    graph(
        "Tokens",
        "Tokens each second, as the LLM's server counts them.",
        "cps",
        {"{{kind}}": rate("teacher_tokens_total", by="kind")},
        width=6,
    ),
    graph(
        "Budget",
        "The calls that the hour's budget has left, and the messages that wait for one.",
        "short",
        {
            "calls left": highest("teacher_calls_left"),
            "waiting": highest("teacher_waiting_messages"),
        },
        width=6,
    ),
    graph(
        "Learning from the teacher",
        "Recent messages that needed no call, and the teacher's answers that the model predicted.",
        SHARE,
        {
            "needed no call": highest("teacher_unasked_ratio"),
            "agreement": highest("teacher_agreement_ratio"),
        },
        width=6,
    ),
]

MODEL = [
    graph(
        "Model version",
        "Changes applied on each worker; the lines should lie on top of each other.",
        "short",
        {"{{instance}}": series("model_version")},
        width=5,
    ),
    bars(
        "Largest classes",
        "Messages now learnt as each of the ten largest classes.",
        "short",
        {"{{label}}": largest("model_examples", by="label")},
        width=5,
    ),
    graph(
        "Features",
        "Features that the model holds; it levels off at --max-features.",
        "short",
        {"features": highest("model_features")},
        width=5,
    ),
    graph(
        "Evictions",
        "Features dropped each second to stay under the cap.",
        "cps",
        {"evicted": f"max(rate({series('model_evictions_total')}[$__rate_interval]))"},
        width=4,
    ),
    graph(
        "Lessons in the log",
        "It levels off under --max-lessons or --keep-labels-for; a replay's time follows it.",
        "short",
        {"lessons": highest("logged_lessons")},
        width=5,
    ),
]

SERVICE = [
    graph(
        "Throughput",
        "Messages predicted, labels logged and decisions written each second, by all workers.",
        "cps",
        {
            "messages": MESSAGES,
            "labels": rate("lessons_total"),
            "decisions": rate("decisions_total"),
        },
    ),
    graph(
        "Latency",
        "From a message's timestamp to its committed prediction, time in the queue included.",
        "s",
        percentiles("latency_seconds"),
    ),
    graph(
        "Lag",
        "Offsets yet to be read from each input, by all workers.",
        "short",
        {"{{input}}": f"sum by (input) ({series('lag_records')})"},
    ),
    graph(
        "Dead letters",
        "Unusable records each second, in all and for each reason that occurs.",
        "cps",
        {
            "all": rate("dead_letters_total"),
            "{{reason}}": f"{rate('dead_letters_total', by='reason')} > 0",
        },
        width=6,
    ),
    graph(
        "Checkpoint age",
        "Time since each worker's last checkpoint; it also grows while nothing is learnt.",
        "s",
        {"{{instance}}": f"time() - {series('checkpoint_timestamp_seconds')}"},
        width=6,
    ),
    graph(
        "Workers",
        "Workers that are ready or relearning from the log, and which one is the learner.",
        "short",
        {
            "ready": f"sum({series('ready')})",
            "replaying": f"sum({series('replaying')})",
            "rewriting the log": f"sum({series('rewriting')})",
            "learner: {{instance}}": f"{series('learner')} == 1",
        },
        width=6,
    ).decimals(0),
    graph(
        "Memory",
        "Resident memory of each worker.",
        "bytes",
        {"{{instance}}": f"process_resident_memory_bytes and on (job, instance) {series('info')}"},
        width=6,
    ),
]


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
