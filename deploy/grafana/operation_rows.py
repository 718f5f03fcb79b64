"""The panels about feedback, the teacher, the size of the model and the workers."""

from panels import SHARE, bars, graph
from promql import LABELLED, MESSAGES, highest, largest, percentiles, rate, series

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
