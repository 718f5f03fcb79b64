"""The top row, and the panels about how good the predictions are."""

from panels import SHARE, bars, figure, graph
from promql import (
    ACCURACY,
    BASELINE,
    CERTAIN_ACCURACY,
    COVERAGE,
    DRIFT,
    EACH_ACCURACY,
    MARGIN,
    MESSAGES,
    UNFAMILIAR,
    by_class,
    highest,
    largest,
    rate,
    series,
)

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
