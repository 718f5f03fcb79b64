"""From a file into a service, and out again."""

import json
from pathlib import Path

import pytest

from streamnb.admin import erasing
from streamnb.cli.files.reader import read_rows
from streamnb.engine.log.seen import Erasure
from streamnb.engine.log.spec import Retraction
from streamnb.model.vectors import quantise
from tests.support.simulation.inspection import lessons_of

SORTED = "text,label\n" + "".join(f"word {n % 50},{'ab'[n // 60]}\n" for n in range(120))
FILE_ORDER = list(range(1, 121))


def write(content, name="f.csv"):
    if not isinstance(content, str):
        content, name = "".join(json.dumps(row) + "\n" for row in content), "f.jsonl"
    Path(name).write_text(content, encoding="utf-8")
    return name


def order_learnt(world):
    return [lesson.offset for lesson in lessons_of(world)]


def test_train_says_what_the_rows_did(world, on):
    on(world, "train", write("id,text,label\n1,a,x\n2,b,x\n3,c,x\n"))
    world.feedback("3", "y")
    world.run()
    result = on(world, "train", write("id,text,label\n1,a,x\n2,b,y\n3,c,x\n4,d,x\n5,e,x\n"))
    assert result.out.endswith("on 5 rows.\n2 new, 1 changed, 1 the same, 1 outranked.\n")
    assert world.labels() == {"1": "x", "2": "y", "3": "y", "4": "x", "5": "x"}


def test_rows_that_the_service_will_not_learn_are_told_apart(new_world, on):
    world = new_world(classes=("x,y",))
    world.command(erasing.erase, Erasure(ids=("1",)), lambda share: None)
    world.relearn(retraction=Retraction("bot", blocks=True))
    result = on(world, "train", write("id,text,label,source\n1,a,x,\n2,b,x,bot\n3,c,z,\n4,d,y,\n"))
    assert result.status == 1 and world.labels() == {"4": "y"}
    for words in ("1 row whose id was erased", "1 row from a blocked source", "--classes"):
        assert words in result.err


def test_a_sorted_file_is_mixed_and_keeps_its_derived_ids(world, on):
    assert on(world, "train", write(SORTED)).err == ""
    assert FILE_ORDER == sorted(order_learnt(world)) != order_learnt(world)
    assert world.labels() == {row.id: row.label for row in read_rows("f.csv")}


def test_a_sorted_file_that_is_not_mixed_gets_a_note(world, on):
    result = on(world, "train", write(SORTED), "--keep-order")
    assert "sorted by label" in result.err and "leave out --keep-order" in result.err
    assert order_learnt(world) == FILE_ORDER


def test_a_mailbox_is_given_one_label_and_teaches_once(world, on):
    mailbox = Path(__file__).parents[2] / "cases/mailbox.mbox"
    assert "train --label" in on(world, "train", mailbox).err and not world.labels()
    assert "6 new" in on(world, "train", mailbox, "--label", "spam").out
    assert "0 new, 6 changed" in on(world, "train", mailbox, "--label", "ham").out
    assert list(world.labels().values()) == ["ham"] * 6


def test_one_label_replaces_a_files_own_with_a_note(world, on):
    assert on(world, "train", write("id,text\n1,a\n"), "--label", "x").err == ""
    result = on(world, "train", write("id,text,label\n2,b,y\n3,c,\n"), "--label", "x")
    assert "--label replaces" in result.err
    assert on(world, "train", "f.csv", "--label", " ").status == 2
    assert world.labels() == {"1": "x", "2": "x", "3": "x"}


@pytest.mark.parametrize("flags", [[], ["--shuffle"], ["--keep-order"]])
def test_of_two_rows_with_one_id_the_later_in_the_file_stands(world, on, flags):
    content = "id,text,label,ts\n1,a,first,2024-05-02\n2,b,x,2024-05-03\n1,a,second,2024-05-01\n"
    on(world, "train", write(content), *flags)
    assert world.labels()["1"] == "second"


def test_a_rows_time_is_kept_for_retract_but_decides_no_label(world, on, exported):
    on(world, "train", write("id,text,label,ts\n1,a,x,2024-05-01\n2,b,x,2024-07-01\n"))
    on(world, "train", write("id,text,label,ts\n1,a,y,2024-01-01\n3,c,x,2999-01-01\n"))
    on(world, "train", write("id,text,label,ts\n4,d,x,0001-01-01T00:00+05:00\n"))
    rows = exported(world)
    assert (rows["1"]["label"], rows["1"]["ts"]) == ("y", "2024-01-01T00:00:00Z")
    assert "2025" < rows["3"]["ts"] < rows["4"]["ts"] < "2999"
    assert "Retracted 3 labels" in on(world, "retract", "--since", "2024-06-01").out
    assert world.labels() == {"1": "y"}


def test_spellings_in_a_file_and_in_feedback_are_one_class(world, on):
    rows = "".join(f"{n},t{n},{n % 2}{'.0' * (n < 2)}\n" for n in range(20))
    on(world, "train", write("id,text,label\n" + rows + "a,b,Yes\nc,d,yes\n"), "--fold-label-case")
    for label in (1, 0):
        world.feedback(f"f{label}", label, text="more")
    world.run()
    assert world.learner.examples == {"1.0": 11, "0.0": 11, "Yes": 2}


TICKET = {
    "id": "1",
    "body": "<p>Use &lt;b&gt; here</p>",
    "team": ["billing"],
    "features": {"tags": ["vip", "eu"]},
    "by": {"agent": "bob", "user": "ann"},
    "embedding": [1, -0.5],
    "lang": "en",
}
FIELDS = (
    *("--text-field", "body", "--label-field", "team", "--text-format", "html"),
    *("--source-field", "by.agent", "--author-field", "by.user", "--vector-field", "embedding"),
    *("--message-filter", "lang == 'en'"),
)


def what_is_held(world):
    return [
        (x.text, x.attributes, x.label, x.source, x.author, x.vector)
        for x in world.standings().values()
    ]


HELD = [("Use <b> here", {"tags": ["vip", "eu"]}, "billing", "bob", "ann", quantise([1, -0.5]))]


def test_send_writes_all_that_the_field_settings_name(new_world, on):
    world = new_world(
        text_format="html",
        source_field="by.agent",
        author_field="by.user",
        vector_field="embedding",
    )
    assert on(world, "send", write([TICKET, {"body": "x", "lang": "de"}]), *FIELDS).status == 0
    world.now = max(world.now, world.records(world.topics.messages)[0].timestamp / 1000)
    world.run(15)
    assert what_is_held(world) == HELD and len(world.predictions()) == 1


@pytest.mark.parametrize("flags", [FIELDS, ()], ids=["same settings", "no settings"])
def test_all_that_is_trained_survives_an_export(new_world, on, flags):
    first, second = new_world(), new_world()
    on(first, "train", write([TICKET, {"body": "x", "team": "y", "lang": "de"}]), *FIELDS)
    assert on(second, "train", write(on(first, "export", *flags).out), *flags).status == 0
    assert what_is_held(first) == what_is_held(second) == HELD
    assert second.standings()["1"].time == first.standings()["1"].time


def test_export_has_the_prediction_that_was_served_in_todays_class_names(world, on, exported):
    on(world, "train", write("id,text,label\n1,refund,billing\n2,parcel,delivery\n"))
    world.message("m", "=refund()")
    world.feedback("m", "delivery")
    world.run()
    assert on(world, "classes", "rename", "billing", "money").status == 0
    [served], rows = world.predictions(), exported(world)
    assert served["label"] == "billing" and "prediction" not in rows["1"]
    assert (rows["m"]["text"], rows["m"]["label"]) == ("=refund()", "delivery")
    assert rows["m"]["prediction"] == {
        "label": "money",
        "confidence": served["confidence"],
        "uncertain": True,
    }
