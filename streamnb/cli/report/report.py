"""A scorecard, for people and as JSON."""

from typing import NamedTuple

from streamnb.cli.report.new_texts import NewTexts
from streamnb.cli.terminal import say, say_table
from streamnb.engine.quality.scorecard import Scorecard

_MAIN_CONFUSIONS = 10
_ROUND_CONFIDENCES = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 0.999)


class _Cutoff(NamedTuple):
    min_confidence: float
    coverage: float
    precision: float


def figures(card: Scorecard, min_confidence: float, *, are_tags: bool) -> dict[str, object]:
    return {
        "rows": card.rows,
        "scored": card.scored,
        "accuracy": card.accuracy,
        "majority_baseline": card.majority_baseline,
        **({"micro_f1": card.micro_f1} if are_tags else {}),
        "macro_f1": card.macro_f1,
        "log_loss": card.log_loss,
        "ece": card.ece,
        "coverage": card.coverage,
        "certain_accuracy": card.certain_accuracy,
        "cutoffs": [each._asdict() for each in _cutoffs(card, min_confidence)],
        "drift_events": card.drift_events,
        "classes": [each._asdict() for each in card.classes()],
        "confusions": [each._asdict() for each in card.confusions()[:_MAIN_CONFUSIONS]],
    }


def print_report(
    card: Scorecard, new_texts: NewTexts | None, min_confidence: float, *, are_tags: bool
) -> None:
    classes = card.classes()
    say_table(
        (">#", "tag" if are_tags else "class", ">rows", ">precision", ">recall", ">F1"),
        (
            (str(rank), label, f"{support:,}", *(f"{ratio:.3f}" for ratio in ratios))
            for rank, (label, support, *ratios) in enumerate(classes, 1)
        ),
    )
    if not are_tags and (confusions := card.confusions()[:_MAIN_CONFUSIONS]):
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
    if are_tags:
        say(f"accuracy   {card.accuracy:.2%} have just the right tags")
        say(f"micro-F1   {card.micro_f1:.4f}")
    else:
        baseline = f"always answering {classes[0].label}: {card.majority_baseline:.2%}"
        say(f"accuracy   {card.accuracy:.2%} ({baseline})")
    if new_texts and (repeats := card.scored - new_texts.scored):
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
