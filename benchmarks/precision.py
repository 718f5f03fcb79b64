"""How well a target precision is held, and how true the reported accuracy is.

python -m benchmarks.precision --data FOLDER [--sets NAME ...] [--runs N]
"""

import argparse
import random
import statistics
from contextlib import closing
from typing import NamedTuple

from benchmarks.datasets import SCENARIO_SETS, Rows, load, parse_with_data, shifted_halfway
from streamnb.engine.offline import OfflineService
from streamnb.engine.records.examples import Example
from streamnb.model.settings import ModelSettings
from streamnb.service.settings import Settings

SKIPPED_ROWS = 1_000
LABELS_TO_RECOVER = 500
# The share of the uncertain and audited rows that get a label. None labels every row.
LABELLING = {"every label": None, "--review": 1.0, "30% of the queue": 0.3}
_ROWS_A_SCRAPE, _TRUTH_ROWS = 100, 1_000


class Outcome(NamedTuple):
    label: str
    predicted: str | None
    certain: bool
    labelled: bool
    drift: bool
    reported: float | None  # the service's accuracy metric, on the rows where it was read


def play(rows: Rows, target: str, queue_share: float | None, run: int = 0) -> list[Outcome]:
    """Each run has other ids, and so another audit."""
    settings, chance = Settings(target_precision=(target,)).engine, random.Random(run)
    outcomes = []
    with closing(OfflineService(settings, ModelSettings())) as service:
        for number, (text, label) in enumerate(rows):
            id = f"{chance.getrandbits(64):x}"
            _, prediction = service.predict(Example(id, text))
            is_queued = prediction.uncertain or prediction.audit
            labelled = queue_share is None or (is_queued and chance.random() < queue_share)
            drift = labelled and service.label(id, label).drift_events.total() > 0
            found = None if number % _ROWS_A_SCRAPE else service.learner.report().accuracy
            certain, reported = not prediction.uncertain, found and found.right
            outcomes.append(Outcome(label, prediction.label, certain, labelled, drift, reported))
    return outcomes


def precision_and_coverage(outcomes: list[Outcome]) -> tuple[float, float]:
    """With nothing certain, nothing is wrong."""
    right = [each.predicted == each.label for each in outcomes if each.certain]
    return statistics.fmean(right) if right else 1.0, len(right) / len(outcomes)


def reporting_error(outcomes: list[Outcome]) -> float:
    """The mean gap between the metric and the true accuracy of the last 1,000 rows."""
    right = [each.predicted == each.label for each in outcomes]
    return statistics.fmean(
        abs(each.reported - statistics.fmean(right[number - _TRUTH_ROWS : number]))
        for number, each in enumerate(outcomes)
        if number >= SKIPPED_ROWS and each.reported is not None
    )


def certain_spam(outcomes: list[Outcome]) -> tuple[int, float]:
    """How many messages that were certain spam are ham, and the share of spam that was certain."""
    caught = [each.label for each in outcomes if each.certain and each.predicted == "spam"]
    spam = sum(each.label == "spam" for each in outcomes)
    return caught.count("ham"), caught.count("spam") / spam


def around_change(outcomes: list[Outcome], change: int) -> list[list[Outcome]]:
    """The 1,000 rows before a change, those of the next 500 labels, and the rest."""
    labelled = [number for number in range(change, len(outcomes)) if outcomes[number].labelled]
    recovered = labelled[LABELS_TO_RECOVER]
    return [outcomes[change - 1_000 : change], outcomes[change:recovered], outcomes[recovered:]]


def _cell(runs: list[list[Outcome]]) -> str:
    precisions, coverages = zip(*map(precision_and_coverage, runs), strict=True)
    cell = f"{100 * statistics.fmean(precisions):.1f}, {100 * statistics.fmean(coverages):.0f}"
    lowest = f" ({100 * min(precisions):.1f}, {100 * min(coverages):.0f})"
    return cell + lowest * (len(runs) > 1)


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1, help="audits to average over")
    arguments = parse_with_data(parser)
    sets = {name: load(arguments.data, name) for name in arguments.sets}
    print("Target 0.95, after 1,000 rows: right %, on this share (the lowest of each)\n")
    _row("set", *LABELLING, "metric's error, points", "drift events")
    for name, rows in sets.items():
        played = [
            [play(rows, "0.95", share, run) for run in range(arguments.runs if share else 1)]
            for share in LABELLING.values()
        ]
        errors = [100 * reporting_error(outcomes) for outcomes in played[1]]
        _row(
            name,
            *(_cell([outcomes[SKIPPED_ROWS:] for outcomes in runs]) for runs in played),
            f"{statistics.fmean(errors):.1f} (at most {max(errors):.1f})",
            str(sum(each.drift for runs in played for outcomes in runs for each in outcomes)),
        )
    if "sms_spam" in sets:
        ham, share = certain_spam(play(sets["sms_spam"], "spam=0.995", None)[SKIPPED_ROWS:])
        print(f"\nspam=0.995: {share:.1%} of spam is certain, and {ham} certain spam is ham")
    print("\nEvery class becomes the next one, halfway through\n")
    _row("set", "labels", "before", "the next 500 labels", "after them", "drift events")
    for name in (name for name in SCENARIO_SETS if name in sets):
        rows, change = shifted_halfway(sets[name])
        for how, share in list(LABELLING.items())[:2]:
            outcomes = play(rows, "0.95", share)
            if sum(each.labelled for each in outcomes[change:]) > LABELS_TO_RECOVER:
                cells = [_cell([part]) for part in around_change(outcomes, change)]
            else:
                cells = [
                    _cell([outcomes[change - 1_000 : change]]),
                    _cell([outcomes[change:]]),
                    "-",
                ]
            _row(name, how, *cells, str(sum(each.drift for each in outcomes)))


if __name__ == "__main__":
    main()
