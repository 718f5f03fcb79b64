"""`suspects`, of a file and of a name."""

import json

import pytest

from benchmarks.datasets import load
from benchmarks.suspects import precision
from tests.support.desk import Desk
from tests.support.simulation.fixtures import new_world  # noqa: F401

ROWS = [
    *({"id": f"b{n}", "text": f"refund my invoice {n}", "label": "billing"} for n in range(20)),
    *({"id": f"s{n}", "text": f"where is my parcel {n}", "label": "shipping"} for n in range(20)),
]


def test_a_files_wrong_label_is_listed_and_its_text_stays_text(streamnb, tmp_path):
    odd = {"id": "odd", "text": "refund my invoice\x1b[2J", "label": "shipping", "source": "bob"}
    mended = [ROWS[0] | {"label": "shipping"}, ROWS[0]]
    (tmp_path / "f.jsonl").write_text("\n".join(map(json.dumps, [odd, *ROWS[1:], *mended])))
    assert json.loads(streamnb("suspects", "f.jsonl", "--json").out) == [
        odd | {"suggested": "billing"}
    ]
    printed = streamnb("suspects", "f.jsonl").out
    assert "\x1b" not in printed and "1 of 41 labels" in printed


def test_a_names_wrong_labels_are_listed_until_they_are_corrected(new_world, streamnb, monkeypatch):  # noqa: F811
    def suspects(*flags):
        return [each["id"] for each in json.loads(streamnb("suspects", "--json", *flags).out)]

    world = new_world()
    monkeypatch.setattr("streamnb.transport.clients.connect", lambda _: world.cluster.connect())
    Desk(world)
    assert suspects() == []
    for row in ROWS:
        world.message(row["id"], row["text"])
        world.feedback(row["id"], "billing" if row["id"] in ("s1", "s2") else row["label"])
    world.run()
    assert set(suspects()) == {"s1", "s2"} and len(suspects("--limit", 1)) == 1
    world.feedback("s1", "shipping")
    world.run()
    assert suspects() == ["s2"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "least"), [("sms_spam", 94.7), ("airline_tweets", 61.5), ("banking77", 92.2)]
)
def test_most_suspects_are_errors_on_public_sets(data_dir, name, least):
    assert precision(load(data_dir, name)) >= least
