"""`evaluate` with descriptions, and with a teacher's recorded answers."""

import json
from pathlib import Path

import pytest

from streamnb.engine.predicting.descriptions import FADED_AFTER
from tests.support.synonyms import synonym_encoders

__all__ = ["synonym_encoders"]

DESCRIBED = ("--describe", "billing=a refund", "--describe", "shipping=a parcel")
MINILM = "Xenova/all-MiniLM-L6-v2"


def write(rows):
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "rows.jsonl"


def tickets(count):
    kinds = ("reimburse me", "billing"), ("my package", "shipping")
    return [{"text": f"{kinds[n % 2][0]} {n}", "label": kinds[n % 2][1]} for n in range(count)]


def report(streamnb, *arguments):
    result = streamnb("evaluate", *arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


def predictions(streamnb, *arguments):
    report(streamnb, *arguments, "--predictions", "out.jsonl")
    return list(map(json.loads, Path("out.jsonl").read_text().splitlines()))


@pytest.mark.usefixtures("synonym_encoders")
def test_descriptions_give_uncertain_answers_from_the_first_message_and_then_fade(streamnb):
    rows = tickets(2 * FADED_AFTER + 10)
    given = write(rows), "--encoder", "any/one"
    for delay in (1_000, 0):
        described = predictions(streamnb, *given, *DESCRIBED, "--delay", delay)
        assert [each["label"] for each in described] == [row["label"] for row in rows]
        assert all(each["uncertain"] for each in described)
        assert all(sum(each["probabilities"].values()) == pytest.approx(1) for each in described)
    plain = predictions(streamnb, *given)
    assert plain[0]["label"] is None and plain[-10:] == described[-10:]


@pytest.mark.usefixtures("synonym_encoders")
def test_descriptions_change_no_certain_answer(streamnb):
    given = write(tickets(30)), "--encoder", "any/one", "--warm-up", 6
    wrong = "--describe", "billing=a parcel", "--describe", "shipping=a refund"
    plain, misled = (predictions(streamnb, *given, *more) for more in ((), wrong))
    certain = [each for each in plain if not each["uncertain"]]
    assert certain and certain == [each for each in misled if not each["uncertain"]]


def test_a_description_that_can_do_nothing_is_reported(streamnb):
    assert "without --encoder" in streamnb("evaluate", write(tickets(4)), *DESCRIBED).err
    assert "not one of --classes" in streamnb("run", "--classes", "Billing,other", *DESCRIBED).err


def test_a_row_with_a_teachers_answer_teaches_only_that_and_only_if_uncertain(streamnb):
    swapped = {"billing": "Shipping", "shipping": "billing"}
    rows = [row | {"by": {"llm": swapped[row["label"]]}} for row in tickets(60)]
    rows[3]["by"]["llm"] = "none of these"
    given = write([*rows, *tickets(1)]), "--teacher-field", "by.llm", "--warm-up", 10
    figures, served = report(streamnb, *given), predictions(streamnb, *given)[:-1]
    assert 11 <= figures["teacher_calls"] == sum(each["uncertain"] for each in served) < 40
    assert figures["decided_accuracy"] == 0
    assert (served[-1]["label"], len(served[-1]["probabilities"])) == ("billing", 2)
    assert f"{figures['teacher_calls']} calls for 60 rows" in streamnb("evaluate", *given).out


def test_with_a_teacher_a_class_needs_five_labels_to_be_certain(streamnb):
    rows = [*tickets(20), *({"text": "forgot password", "label": "account"} for _ in range(8))]
    given = write([row | {"llm": row["label"]} for row in rows]), "--warm-up", 10
    taught = predictions(streamnb, *given, "--min-confidence", 0, "--teacher-field", "llm")
    assert [each["uncertain"] for each in taught[20:]] == [True] * 5 + [False] * 3
    assert not predictions(streamnb, *given, "--min-confidence", 0)[22]["uncertain"]


def test_the_defaults_decide_nearly_as_well_as_gpt_4_with_half_the_calls(streamnb, data_dir):
    figures = report(streamnb, data_dir / "banking77_llm.jsonl", "--teacher-field", "llm")
    assert figures["teacher_accuracy"] == pytest.approx(0.831, abs=0.0005)
    assert figures["decided_accuracy"] >= 0.825 and figures["teacher_calls"] <= 1_600


@pytest.mark.slow
def test_with_an_encoder_it_beats_its_teacher(streamnb, data_dir):
    given = "--teacher-field", "llm", "--encoder", MINILM, "--min-confidence", 0.5
    figures = report(streamnb, data_dir / "banking77_llm.jsonl", *given)
    assert figures["decided_accuracy"] > figures["teacher_accuracy"]
    assert figures["teacher_calls"] <= 900
