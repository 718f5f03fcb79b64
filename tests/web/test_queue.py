"""Which messages are offered, in what order, and which of their words are marked."""

import itertools
import random
import string
from contextlib import closing

import pytest

from streamnb.engine.log.lessons import Label, Lesson, Served
from streamnb.engine.log.seen import Seen
from streamnb.engine.offline import OfflineService
from streamnb.engine.records.examples import Example
from streamnb.engine.settings import EngineSettings
from streamnb.model.settings import ModelSettings
from streamnb.web.review import copies
from streamnb.web.review.holds import HOLD_SECONDS, Holds
from streamnb.web.review.marks import marks
from streamnb.web.review.queue import ReviewQueue
from streamnb.web.review.showing import Presenter
from streamnb.wire import Record

WINDOW_MS = 3_600_000


class Desk:
    def __init__(self, service):
        self.service, self.state, self.now = service, service.learner.state, 0.0
        self.queue = ReviewQueue(
            EngineSettings(feedback_window_ms=WINDOW_MS), lambda: self.now, seed=0
        )
        self._labels = 0

    def teach(self, text, label):
        id = f"lesson-{self.state.version}"
        self.service.predict(Example(id, text))
        self.service.label(id, label)

    def add(self, id, text=None, *, uncertain=True, audit=False):
        text = text or "".join(random.Random(id).choices(string.ascii_lowercase, k=30))
        served = Served({"billing": 0.6}, 2, 0, uncertain, audit, 0.05)
        self.queue.add([Seen(id, round(self.now * 1000), text, served)])

    def answer(self, id, label, source=None):
        self._labels += 1
        self.queue.note_answers([Label(id, label, "feedback", 0, 0, self._labels, source=source)])

    def offered(self, limit=100, holder="ann", selective=True, **options):
        chosen = self.queue.choose(self.state, limit, selective=selective, holder=holder, **options)
        return [message.id for message in chosen]


@pytest.fixture
def desk():
    with closing(OfflineService(EngineSettings(), ModelSettings())) as service:
        desk = Desk(service)
        for _ in range(5):
            desk.teach("refund invoice money", "billing")
            desk.teach("parcel courier late", "shipping")
        yield desk


def test_the_closest_call_comes_first_by_the_model_as_it_is_now(desk):
    desk.add("clear", "refund invoice money")
    desk.add("close", "refund parcel")
    desk.add("leaning", "money and a courier, invoice")
    assert desk.offered() == ["close", "leaning", "clear"]
    for _ in range(10):
        desk.teach("refund parcel", "returns")
    assert desk.offered(1) == ["leaning"]


def test_every_fifth_is_an_audit_and_certain_messages_are_left_alone(desk):
    for number in range(20):
        desk.add(f"doubt-{number}")
        desk.add(f"audit-{number}", uncertain=False, audit=True)
        desk.add(f"sure-{number}", uncertain=False)
    kinds = [id.partition("-")[0] for id in desk.offered()]
    assert kinds[:20] == (["doubt"] * 4 + ["audit"]) * 4
    assert len(kinds) == 40 and "sure" not in kinds
    assert len(desk.offered(selective=False)) == 60


def test_with_no_audit_the_fifth_is_drawn_from_all_messages(desk):
    for number in range(50):
        desk.add(f"close-{number}", "refund parcel")
        desk.add(f"clear-{number}", "refund invoice money")
    kinds = [id.partition("-")[0] for id in desk.offered(50)]
    assert {kind for place, kind in enumerate(kinds, 1) if place % 5} == {"close"}
    assert "clear" in kinds[4::5]


def test_a_contradicted_sure_prediction_brings_more_random_checks(desk):
    for number in range(200):
        desk.add(f"doubt-{number}")
        desk.add(f"audit-{number}", uncertain=False, audit=True)
    desk.answer(desk.offered(5)[-1], "billing")
    usual = desk.offered(5)
    desk.answer(usual[-1], "shipping")
    audits = [["audit" in id for id in ids] for ids in (usual, desk.offered(5))]
    assert audits == [[False] * 4 + [True], [True, True, False, False, True]]


def test_two_labellers_get_different_messages_until_one_goes_away(desk):
    for id in "abc":
        desk.add(id)
    [anns], [bobs] = desk.offered(1, "ann"), desk.offered(1, "bob")
    assert anns != bobs and desk.offered(1, "ann") == [anns]
    desk.now += HOLD_SECONDS
    assert desk.offered(1, "bob") == [anns]


def test_of_two_processes_claims_the_first_in_the_topic_holds_for_as_long_as_it_is_renewed(desk):
    def deliver():
        while keys:
            record = Record("seen", 0, next(offsets), round(desk.now * 1000), keys.pop(), None)
            one.note(record)
            other.note(record)

    keys, offsets = [], itertools.count()
    one, other = (Holds(keys.append, lambda: desk.now) for _ in range(2))
    other.claim("bob", "m")
    one.claim("ann", "m")
    deliver()  # Ann's claim reaches Kafka first
    for _ in range(10):
        assert [each.has("ann", "m") and not each.has("bob", "m") for each in (one, other)] == [
            1,
            1,
        ]
        desk.now += HOLD_SECONDS / 2
        other.renew("bob")
        one.renew("ann")
        keys.reverse()
        deliver()
    desk.add("m")
    assert desk.offered(holder="cy", first="m", is_taken=other.taken_from("cy")) == []
    desk.now += HOLD_SECONDS
    assert desk.offered(holder="cy", is_taken=other.taken_from("cy")) == ["m"]


def test_under_a_teacher_people_get_the_audits_its_nulls_and_a_share_of_its_answers(desk):
    for number in range(500):
        desk.add(f"answered-{number}")
        desk.answer(f"answered-{number}", "billing", "llm:tutor")
    desk.add("audited", uncertain=False, audit=True)
    desk.answer("audited", "billing", "llm:tutor")
    desk.add("none")
    desk.answer("none", None, "llm:tutor")
    offered = desk.offered(1_000)
    assert {"audited", "none"} < set(offered) and 30 < len(offered) < 75
    for id in offered:
        desk.answer(id, "shipping", "ann")
        desk.answer(id, "billing", "llm:tutor")
    assert desk.offered() == []


def test_a_message_whose_id_another_tenant_holds_is_not_offered(desk):
    desk.queue.note_lessons([Lesson("m", None, "feedback", 0, 0, 0, tenant="acme")])
    desk.queue.add([Seen("m", 0, "theirs", tenant="globex"), Seen("m", 0, "ours", tenant="acme")])
    assert (desk.offered(tenant="globex"), desk.offered(tenant="acme")) == ([], ["m"])


def test_another_tenants_label_does_not_stand_whether_it_comes_before_or_after(desk):
    for time in 0, 2:
        desk.queue.note_labels([Label("m", "billing", "feedback", time, 0, 0, tenant="globex")])
        desk.queue.add([Seen("m", 1, "ours", tenant="acme")])
        assert desk.offered() == ["m"]


def test_only_a_trusted_null_reopens_a_trusted_label(desk):
    desk.add("m")
    desk.queue.note_lessons(
        [Lesson("m", "billing", "feedback", 0, 0, 0, source="boss", trusted=True)]
    )
    for source, offered in ("ann", []), ("boss", ["m"]):
        desk.answer("m", None, source)
        assert desk.offered() == offered


def test_the_version_that_a_label_would_join_is_the_one_offered(desk):
    first, edit = Seen("m", 1, "first", tenant="acme"), Seen("m", 3, "edit", tenant="acme")
    late, theirs = Seen("m", 2, "late", tenant="acme"), Seen("m", 4, "theirs", tenant="globex")
    desk.queue.add([first, edit, late, theirs, first.copy_with({})])
    assert desk.queue.choose(desk.state, 9, selective=True) == [edit]


def test_a_lone_comma_is_never_given_as_a_reason(desk):
    for _ in range(20):
        desk.teach(", , ,", "billing")
    [shown] = Presenter(EngineSettings()).explained(Seen("m", 0, "refund , ,"), desk.state)
    assert [each["feature"] for each in shown["explanation"]] == ["refund"]


def test_labelled_and_skipped_messages_are_left_out_and_an_undo_brings_one_back(desk):
    for id in "abc":
        desk.add(id)
    desk.answer("a", "billing")
    desk.add("a")
    assert desk.offered(skipped={"b"}, first="a") == ["c"]
    desk.answer("a", None)
    # The first answer now comes round through Kafka, after its undo.
    desk.queue.note_labels([Label("a", "billing", "feedback", 0, 0, 1)])
    assert desk.offered(1, first="a") == ["a"]


def test_a_skipped_text_does_not_come_back_under_another_id(desk):
    for id, text in ("a", "refund parcel"), ("b", "refund parcel"), ("c", "late invoice"):
        desk.add(id, text)
    assert desk.offered(skipped={"a"}) == ["c"]


def test_near_copies_of_an_answer_wait(desk):
    desk.add("first", "Your order 1234 has been delayed, we are sorry")
    desk.add("copy", "YOUR ORDER 98 has been delayed, we are sorry!")
    desk.add("other", "Your order 1234 has been refunded in full")
    desk.answer("first", "shipping")
    assert desk.offered() == ["other"]
    desk.now += copies.SECONDS
    assert set(desk.offered()) == {"copy", "other"}


def test_a_message_is_not_offered_once_its_label_would_come_too_late(desk):
    desk.add("old")
    desk.now += WINDOW_MS / 1000 - 1
    desk.add("new")
    assert desk.offered() == ["new"]


def test_the_words_that_decided_are_marked_as_they_were_written(desk):
    text = "😀 A ＲＥＦＵＮＤ of my Invoice, thanks"
    shown = Presenter(EngineSettings()).explained(Seen("m", 0, text), desk.state)[0]
    assert shown["label"] == "billing"
    assert [text[start:end] for start, end in shown["marks"]] == ["ＲＥＦＵＮＤ", "Invoice"]


@pytest.mark.parametrize(
    ("text", "features", "marked"),
    [
        ("a cat in a category", ["cat"], ["cat"]),
        ("Straße und  Haus", ["strasse", "und haus"], ["Straße", "und  Haus"]),
        ("我要退款谢谢", ["退款", "款谢"], ["退款谢"]),
        ("أين طردي الآن", ["طردي"], ["طردي"]),
        ("nothing (here)", ["plan=pro", "(", " "], []),
        ("I don't pay $5", ["don", "$"], ["don't", "$"]),
    ],
)
def test_marks_in_several_scripts(text, features, marked):
    assert [text[start:end] for start, end in marks(text, features)] == marked
