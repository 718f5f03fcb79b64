"""A scorecard, for people and as JSON."""

from typing import NamedTuple

import msgspec

from streamnb.cli.report.new_texts import NewTexts
from streamnb.cli.terminal import say, say_table
from streamnb.engine.quality.scorecard import Scorecard

_MAIN_CONFUSIONS = 10
_ROUND_CONFIDENCES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)


class _Cutoff(NamedTuple):
    min_confidence: float
    coverage: float
    precision: float


def as_json(
    card: Scorecard, new_texts: NewTexts, min_confidence: float = 0.0, **more: object
) -> bytes:
    return msgspec.json.encode(
        {
            "rows": card.rows,
            "scored": card.scored,
            "accuracy": card.accuracy,
            "new_texts": new_texts.scored,
            "new_text_accuracy": new_texts.accuracy,
            "majority_baseline": card.majority_baseline,
            "macro_f1": card.macro_f1,
            "log_loss": card.log_loss,
            "ece": card.ece,
            "coverage": card.coverage,
            "certain_accuracy": card.certain_accuracy,
            "cutoffs": [each._asdict() for each in _cutoffs(card, min_confidence)],
            "drift_events": card.drift_events,
            "classes": [each._asdict() for each in card.classes()],
            "confusions": [each._asdict() for each in card.confusions()[:_MAIN_CONFUSIONS]],
            **more,
        }
    )


def print_report(card: Scorecard, new_texts: NewTexts, min_confidence: float = 0.0) -> None:
    classes = card.classes()
    say_table(
        (">#", "class", ">rows", ">precision", ">recall", ">F1"),
        (
            (str(rank), label, f"{support:,}", *(f"{ratio:.3f}" for ratio in ratios))
            for rank, (label, support, *ratios) in enumerate(classes, 1)
        ),
    )
    if confusions := card.confusions()[:_MAIN_CONFUSIONS]:
        say()
        say_table(
            ("true class", "mistaken for", ">times"),
            ((label, other or "(no answer)", f"{times:,}") for label, other, times in confusions),
        )
    if cutoffs := _cutoffs(card, min_confidence):
        say()
        say_table(
            (">confidence of at least", ">coverage", ">precision"),
            ((f"{least:g}", f"{share:.1%}", f"{right:.2%}") for least, share, right in cutoffs),
        )
    # The totals come last, where they stay in sight below a long table.
    drift = ", ".join(f"at row {row}" for row in card.drift_events)
    say()
    say(f"rows       {card.rows:,} ({card.scored:,} scored)")
    say(
        f"accuracy   {card.accuracy:.2%} (always answering {classes[0].label}:"
        f" {card.majority_baseline:.2%})"
    )
    if repeats := card.scored - new_texts.scored:
        say(f"new texts  {new_texts.accuracy:.2%} are right ({repeats:,} repeats left out)")
    precision = card.certain_accuracy
    right = "" if precision is None else f", and {precision:.2%} of those are right"
    say(f"coverage   {card.coverage:.2%} of predictions are certain{right}")
    say(f"macro-F1   {card.macro_f1:.4f}")
    say(f"log-loss   {card.log_loss:.4f}")
    say(f"ECE        {card.ece:.4f}")
    say(f"drift      {drift or 'none found'}")


def _cutoffs(card: Scorecard, chosen: float) -> list[_Cutoff]:
    """Precision against coverage, at some round confidences and at the one that was chosen."""
    curve, cutoffs = card.tradeoff(), []
    for least in sorted({*_ROUND_CONFIDENCES, chosen} - {0.0}):
        if above := int((curve.confidence >= least).sum()):
            coverage, precision = curve.coverage[above - 1], curve.precision[above - 1]
            cutoffs.append(_Cutoff(least, float(coverage), float(precision)))
    return cutoffs
