"""The queries that the panels are built from."""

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
