"""Several outputs, tags and tenants, in files."""

import json
import random
from pathlib import Path

import pytest

TAGS_ALONE = {"others": (("tags", True),), "has_first": False}
SETTINGS = {"label_field": ("team", "priority"), "tags_field": ("tags",), "tenant_field": "shop"}
FLAGS = ("--label-field", "team", "--label-field", "priority", "--tags-field", "tags")
ALL_FLAGS = (*FLAGS, "--tenant-field", "shop")
SMALL = """id,text,team,priority,tags,shop
1,refund my fee,billing,high,"refund, fee",acme
2,where is it,delivery,,[],acme
3,a late refund,,low,Refund,other
"""


def write(content, name="f.csv"):
    Path(name).write_text(content, encoding="utf-8")
    return name


def tickets(count):
    chance, lines = random.Random(0), ["id,text,team,priority,tags,shop"]
    for number in range(count):
        team, tags = (
            chance.choice(["billing", "delivery"]),
            chance.sample(["fee", "pin", "loan"], chance.randrange(3)),
        )
        priority = chance.choice(["high", "low", ""])
        text = " ".join([team, chance.choice([priority, "so"]), *tags])
        lines.append(f"{number},{text},{team},{priority},{';'.join(tags) or '[]'},s{number % 2}")
    return write("\n".join(lines))


def assert_has_learnt_the_small_file(world):
    assert world.labels() == {"1": "billing", "2": "delivery"}
    assert world.labels("priority") == {"1": "high", "3": "low"}
    assert world.labels("tags") == {"1": ("fee", "refund"), "2": (), "3": ("refund",)}
    assert [held.tenant for _, held in sorted(world.standings("tags").items())] == [
        "acme",
        "acme",
        "other",
    ]


@pytest.mark.parametrize(
    "cell",
    ['"a, b"', "b;a", "a|b", "#a #b", '"a\nb"', '"[""a"", ""b""]"', "\"['a', 'b']\"", '"{a,b}"'],
)
def test_a_cell_lists_tags(read, cell):
    (row,) = read(f"Text,Tags\nhello there,{cell}\n", need_labels=True, **TAGS_ALONE)
    assert row.answers == {"tags": ("a", "b")}


def test_only_an_empty_list_says_that_no_tag_applies(read):
    rows = read("Tickets\n\ntext,tags\na b,[]\nc d,\ne f,NULL\n", need_labels=True, **TAGS_ALONE)
    assert [row.answers for row in rows] == [{"tags": ()}, {}, {}]
    assert "first on line 5, teaches nothing; write []" in " ".join(read.notes)


def test_fasttext_labels_can_be_tags(read):
    rows = read("__label__a __label__b some text\n__label__a more\n", "f.txt", **TAGS_ALONE)
    assert [row.answers for row in rows] == [{"tags": ("a", "b")}, {"tags": ("a",)}]
    assert not read.notes


def test_two_tenants_files_give_one_text_two_ids(read):
    one, other = (read(f"text,shop\nhello,{shop}\n", tenant_field="shop")[0] for shop in "ab")
    assert (one.tenant, other.tenant) == ("a", "b")
    assert one.id != other.id


def test_joined_labels_and_a_missing_column_name_the_flag(streamnb):
    file = write("text,label\na b,x\nc d,y\ne f,x;y\n")
    for flags in (), ("--tags-field", "tags"):
        result = streamnb("evaluate", file, *flags)
        assert result.status == 1 and "--tags-field" in result.err
    assert streamnb("evaluate", file, "--tags-field", "label").status == 0


@pytest.mark.parametrize("mode", [(), ("--review", "--delay", 3)])
def test_each_output_scores_as_it_does_alone(streamnb, mode):
    def evaluated(*flags):
        return json.loads(streamnb("evaluate", "f.csv", "--json", *flags, *mode).out)

    tickets(200)
    together = evaluated(*FLAGS)["outputs"]
    assert list(together) == ["team", "priority", "tags"]
    assert together["tags"]["micro_f1"] > 0.9
    assert together["priority"]["scored"] < together["team"]["scored"] == 200
    for flag, name in zip(FLAGS[::2], FLAGS[1::2], strict=True):
        alone = evaluated(flag, name)
        assert together[name] == {key: alone[key] for key in together[name]}
        assert ("outputs" in alone) == (name == "tags")


def test_the_report_and_the_predictions_have_every_output(streamnb):
    result = streamnb("evaluate", tickets(30), *ALL_FLAGS, "--predictions", "out.jsonl")
    assert all(f"Output {name}" in result.out for name in ("team", "priority", "tags"))
    assert result.out.count("micro-F1") == 1
    last = json.loads(Path("out.jsonl").read_text().splitlines()[-1])
    assert (last["tenant"], list(last["outputs"])) == ("s1", ["priority", "tags"])


def test_train_teaches_every_output_and_an_export_trains_back_whole(new_world, on):
    world, other = new_world(**SETTINGS), new_world(**SETTINGS)
    result = on(world, "train", write(SMALL), *ALL_FLAGS, "--keep-order")
    assert result.out.endswith("on 3 rows.\n7 new, 0 changed, 0 the same, 0 outranked.\n")
    assert_has_learnt_the_small_file(world)
    assert on(other, "train", write(on(world, "export").out, "f.jsonl")).status == 0
    assert_has_learnt_the_small_file(other)


def test_train_takes_a_column_to_the_output_of_its_name(new_world, on):
    world = new_world(**SETTINGS)
    on(world, "train", write(SMALL), "--label-field", "priority")
    assert (world.labels(), world.labels("priority")) == ({}, {"1": "high", "3": "low"})


def test_train_fails_for_an_output_that_the_service_lacks(world, on):
    result = on(world, "train", write(SMALL), "--tags-field", "tags")
    assert result.status == 1 and "3 rows are for an output that the service lacks" in result.err


@pytest.mark.parametrize("how", [(), ("--feedback-delay", 1)])
def test_send_gives_every_label(new_world, on, how):
    world = new_world(**SETTINGS)
    assert on(world, "send", write(SMALL), *ALL_FLAGS, *how).status == 0
    world.run()
    assert_has_learnt_the_small_file(world)


def test_send_can_leave_every_label_out(new_world, on):
    world = new_world(**SETTINGS)
    on(world, "send", write(SMALL), *ALL_FLAGS, "--no-labels")
    world.run()
    assert len(world.predictions()) == 3
    assert world.labels() == world.labels("priority") == world.labels("tags") == {}


def test_label_changes_one_output_and_leaves_the_others(new_world, on):
    world = new_world(**SETTINGS)
    on(world, "send", write(SMALL), *ALL_FLAGS)
    world.run()
    on(world, "label", "1", "pin,fee", "--output", "tags")
    on(world, "label", "3", "[]", "--output", "tags", *FLAGS)
    on(world, "label", "1", "--take-back", "--output", "priority")
    world.run()
    assert world.labels("tags") == {"1": ("fee", "pin"), "2": (), "3": ()}
    assert (world.labels()["1"], world.labels("priority")) == ("billing", {"3": "low"})


def test_predict_shows_every_output_with_no_settings(new_world, on):
    world = new_world(**SETTINGS)
    on(world, "train", tickets(150), *ALL_FLAGS)
    on(world, "backup", "b.snb")
    asked = ("predict", "billing high fee pin", "--from", "b.snb", "--tenant", "s0")
    lines = on(world, *asked).out.splitlines()
    assert lines[0].startswith("billing (")
    assert any(line.startswith("priority: high (") for line in lines)
    assert {"tags: fee, pin", "tags: pin, fee"} & set(lines)
    assert json.loads(on(world, *asked, "--json").out)["tenant"] == "s0"


def test_evaluate_answers_each_tenant_by_its_own_labels(streamnb):
    rows = (f"{n},a plain word,{'xy'[n * n // 7 % 2]},{'pq'[n * n // 7 % 2]}" for n in range(100))
    file = write("id,text,label,shop\n" + "\n".join(rows))
    report = json.loads(streamnb("evaluate", file, "--tenant-field", "shop", "--json").out)
    assert report["accuracy"] > 0.85 > report["majority_baseline"]


def test_evaluate_refuses_one_id_for_two_tenants(streamnb):
    file = write("id,text,label,shop\n1,a b,x,p\n1,c d,y,q\n")
    result = streamnb("evaluate", file, "--tenant-field", "shop")
    assert result.status == 1 and "the id '1' is another tenant's" in result.err
