import math
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from river import metrics

from streamnb.cli.report.new_texts import NewTexts
from streamnb.cli.report.plot import draw
from streamnb.cli.report.report import figures, print_report
from streamnb.engine.quality.scorecard import Scorecard


def new_texts():
    with closing(NewTexts()) as texts:
        texts.score("hello", True)
    return texts


def card_of(*scores):
    card = Scorecard()
    for card.rows, score in enumerate(scores, 1):
        card.score(card.rows, *score)
    return card


def test_worked_values():
    card = card_of(
        ("a", None, 0.0, 0.0), ("a", "a", 1.0, 1.0), ("b", "a", 0.95, 0.05), ("a", "a", 0.6, 0.6)
    )
    report = figures(card, 0.0, are_tags=False)
    assert report["accuracy"] == 0.5
    assert report["majority_baseline"] == 0.75
    assert report["macro_f1"] == pytest.approx((2 / 3 + 0) / 2)
    assert report["log_loss"] == pytest.approx(-math.log(1e-15 * 0.05 * 0.6) / 4)
    # The top bin holds 1.0 and 0.95, one of them right; 0.6 is right and alone in its bin.
    assert report["ece"] == pytest.approx((2 * (0.975 - 0.5) + 0.4) / 4)
    assert {"label": "a", "predicted": None, "times": 1} in report["confusions"]


@given(st.lists(st.tuples(st.sampled_from("abcd"), st.sampled_from("abcd")), min_size=1))
def test_macro_f1_agrees_with_river(pairs):
    expected = metrics.MacroF1()
    for label, predicted in pairs:
        expected.update(label, predicted)
    card = card_of(*((*pair, 0.5, 0.5) for pair in pairs))
    assert card.macro_f1 == pytest.approx(expected.get())


def test_the_report_shows_labels_as_text(capsys):
    print_report(
        card_of(("[bold]:smile:\x1b[2J", "[/b]", 0.5, 0.5)), new_texts(), 0.0, are_tags=False
    )
    out = capsys.readouterr().out
    assert r"[bold]:smile:\x1b[2J" in out and "[/b]" in out and "\x1b" not in out


@pytest.mark.filterwarnings("error")  # a missing glyph, or a layout that does not fit
def test_the_plot_stays_legible_with_many_odd_labels(tmp_path, monkeypatch):
    odd = [r"$\frac$", "退款", "\U0010fffd", "long" * 60]
    labels = [*odd, *(f"class_{n}" for n in range(146))]
    scores = [(label, label, 0.9, 0.9) for label in labels * 2]
    card = card_of(*scores, *((label, "class_0", 0.5, 0.1) for label in odd))
    card.drift_events = [200]
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *a, **k: (figures.append(a[0]), save(*a, **k)))
    draw(card, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    names = [label.get_text() for label in figures[0].axes[-1].get_yticklabels()]
    assert len(names) == 18 and max(map(len, names)) <= 32
    assert r"$\frac$" in names and "class #4" in names  # no font has a private-use character
