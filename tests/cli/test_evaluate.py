import json
import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import msgspec
import pytest

from streamnb.cli.demo.tickets import tickets
from tests.support.desk import Desk

CASES = Path(__file__).parents[1] / "cases"
SMALL = "id,text,label\n1,red apple,fruit\n2,green apple,fruit\n3,apple pie,\n4,apple,fruit\n"


def predictions():
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def test_every_row_is_predicted_and_the_labelled_ones_are_scored(streamnb):
    Path("f.csv").write_text(SMALL)
    report = json.loads(streamnb("evaluate", "f.csv", "--json", "--predictions", "out.jsonl").out)
    assert (report["rows"], report["scored"], report["accuracy"]) == (4, 3, 2 / 3)
    assert [(each["id"], each["label"]) for each in predictions()] == [
        ("1", None),
        *((number, "fruit") for number in "234"),
    ]


def test_a_delay_holds_labels_back(streamnb):
    Path("f.csv").write_text(SMALL)
    streamnb("evaluate", "f.csv", "--delay", 2, "--predictions", "out.jsonl")
    assert [each["model_version"] for each in predictions()] == [0, 0, 0, 1]


def test_a_repeated_id_is_scored_once(streamnb):
    Path("f.csv").write_text("id,text,label\n" + "1,apple,fruit\n" * 5)
    result = streamnb("evaluate", "f.csv", "--json")
    assert (json.loads(result.out)["scored"], json.loads(result.out)["accuracy"]) == (1, 0)
    assert "line 3 repeats the id" in result.err


def test_drift_is_reported_soon_after_the_change(streamnb):
    rows = islice(tickets("t", 1000), 1500)
    Path("f.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(row.example for row in rows))
    result = streamnb("evaluate", "f.jsonl", "--json", "--plot", "p.png")
    (row,) = json.loads(result.out)["drift_events"]
    assert 1000 < row <= 1100
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")
    assert f"at row {row}" in streamnb("evaluate", "f.jsonl").out


@pytest.mark.parametrize(("days", "noted"), [("123", False), ("321", True)])
def test_a_file_that_is_not_oldest_first_is_pointed_out(streamnb, days, noted):
    Path("f.csv").write_text("text,label,ts\n" + "".join(f"a,b,2026-01-0{day}\n" for day in days))
    assert ("not in order of ts" in streamnb("evaluate", "f.csv").err) == noted


@pytest.mark.parametrize(("labels", "noted"), [("ab" * 30, False), ("a" * 30 + "b" * 30, True)])
def test_a_file_sorted_by_label_is_pointed_out(streamnb, labels, noted):
    Path("f.csv").write_text("text,label\n" + "".join(f"x,{label}\n" for label in labels))
    assert ("sorted by label" in streamnb("evaluate", "f.csv").err) == noted


def test_shuffling_takes_away_what_a_sorted_file_gives_for_free(streamnb):
    Path("f.csv").write_text("text,label\n" + "x,a\n" * 200 + "x,b\n" * 200)

    # The text tells nothing, so only a model that favours the latest labels gains from their order.
    ordered = streamnb("evaluate", "f.csv", "--half-life", 10, "--json", "--plot", "f.svg")
    shuffled = streamnb("evaluate", "f.csv", "--half-life", 10, "--json", "--shuffle")

    assert json.loads(ordered.out)["accuracy"] > 0.9 and "--shuffle" in ordered.err
    assert "sorted by label" in Path("f.svg").read_text()
    assert json.loads(shuffled.out)["accuracy"] < 0.6 and not shuffled.err


def test_a_column_of_too_many_classes_is_pointed_out(streamnb):
    Path("f.csv").write_text(SMALL)
    result = streamnb("evaluate", "f.csv", "--label-field", "id", "--max-classes", 2)
    assert "no room for the class of 2 rows; check --label-field" in result.err


@pytest.mark.parametrize(
    "flags", [["--predictions", "./f.csv"], ["--plot", "absent/p.png"], ["--plot", "p.doc"]]
)
def test_an_unusable_output_is_refused_and_the_input_kept(streamnb, flags):
    Path("f.csv").write_text(SMALL)
    result = streamnb("evaluate", "f.csv", *flags)
    assert result.status and result.err.count("\n") == 1
    assert Path("f.csv").read_text() == SMALL


def test_a_closed_pipe_ends_it_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "streamnb", "evaluate", "-"]
    rows = f"{SMALL}5,leek,vegetable\n".encode()
    ended = subprocess.run(command, input=rows, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (1, b"")


@pytest.fixture
def ticket_file(streamnb):
    desk = Desk(None)
    rows = (",".join(desk.ticket()) for _ in range(1_200))
    Path("f.csv").write_text("text,label\n" + "\n".join(rows))


def test_review_learns_only_the_queue_and_scores_every_row(streamnb, ticket_file):
    flags = "--target-precision", 0.95, "--predictions", "out.jsonl", "--plot", "p.svg"
    report = json.loads(streamnb("evaluate", "f.csv", "--json", "--review", *flags).out)

    *earlier, last = served = predictions()
    assert last["model_version"] == sum(p["uncertain"] or "audit" in p for p in earlier) < 900
    assert report["scored"] == 1_200
    assert report["coverage"] == sum(not each["uncertain"] for each in served) / 1_200
    assert report["certain_accuracy"] > 0.93 > report["accuracy"]
    assert "Precision against coverage" in Path("p.svg").read_text()


def test_the_table_of_cutoffs_agrees_with_min_confidence(streamnb, ticket_file):
    flags = "evaluate", "f.csv", "--min-confidence", 0.85, "--warm-up", 0
    report = json.loads(streamnb(*flags, "--json").out)
    [row] = [each for each in report["cutoffs"] if each["min_confidence"] == 0.85]
    assert row["coverage"] == pytest.approx(report["coverage"], abs=0.01)
    assert row["precision"] == pytest.approx(report["certain_accuracy"], abs=0.01)
    assert f"{row['coverage']:.1%}" in streamnb(*flags).out


def test_a_target_that_nothing_meets_is_explained(streamnb):
    Path("f.csv").write_text(SMALL)
    result = streamnb("evaluate", "f.csv", "--json", "--target-precision", "frut=0.9")
    assert json.loads(result.out)["certain_accuracy"] is None
    assert "'frut'" in result.err


def test_spellings_of_a_label_are_scored_as_one_class(streamnb):
    rows = [{"text": "a", "label": label} for label in (1, "1.0", " 1", ["1"])]
    Path("f.jsonl").write_text("\n".join(json.dumps(r | {"id": n}) for n, r in enumerate(rows)))
    assert json.loads(streamnb("evaluate", "f.jsonl", "--json").out)["accuracy"] == 3 / 4


def test_a_rows_vector_is_learnt(streamnb):
    rows = ({"id": n, "text": "x", "label": n % 3, "v": [n % 3 - 1, 0.5, n % 2]} for n in range(90))
    Path("f.jsonl").write_text("\n".join(map(json.dumps, rows)))
    without = json.loads(streamnb("evaluate", "f.jsonl", "--json", "--shuffle").out)
    result = streamnb("evaluate", "f.jsonl", "--json", "--shuffle", "--vector-field", "v")
    assert json.loads(result.out)["accuracy"] > 0.8 > 0.5 > without["accuracy"]


def test_an_encoder_is_suggested_when_classes_have_few_labels(streamnb):
    Path("f.csv").write_text("text,label\n" + "".join(f"w{n},c{n % 30}\n" for n in range(120)))
    assert "--encoder" in streamnb("evaluate", "f.csv").err


def test_the_accuracy_on_new_texts_is_that_of_the_file_without_its_repeats(streamnb):
    path = CASES / "repeated-texts.csv"
    Path("once.csv").write_text("".join(path.read_text().splitlines(True)[:31]))
    report, once = (json.loads(streamnb("evaluate", x, "--json").out) for x in (path, "once.csv"))
    assert (report["scored"], report["new_texts"]) == (90, 30)
    assert report["new_text_accuracy"] == once["accuracy"] < report["accuracy"] - 0.15
    assert f"new texts  {once['accuracy']:.2%}" in streamnb("evaluate", path).out
    assert "new texts" not in streamnb("evaluate", "once.csv").out


def test_a_file_with_one_class_is_pointed_out(streamnb):
    Path("f.csv").write_text(SMALL)
    assert "every label is 'fruit'" in streamnb("evaluate", "f.csv").err


@pytest.mark.parametrize("features", [["plan"], ["plan", "amount"]])
def test_scoring_on_attributes_alone_is_pointed_out(streamnb, features):
    flags = [f"--feature-field={name}" for name in features]
    result = streamnb("evaluate", CASES / "no-text-column.csv", *flags)
    assert result.status == 0 and "attributes alone" in result.err
