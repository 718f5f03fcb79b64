"""Seeded traffic. Each id has a story, which says what must become of its records."""

import random
from dataclasses import dataclass

from streamnb.engine.records.examples import Example

WINDOW = 20.0
LENGTH = 160.0
TRAINED_AT = 5.0
FEEDBACK_PARTITIONS = 2
CARELESS = "careless"  # the source that some runs retract
WIDE = {
    "label_field": ("label", "copy"),
    "tags_field": ("tags",),
    "tenant_field": "tenant",
    "copy_field": ("id",),
    "decisions_topic": "decisions",
    "warm_up": 20,
}

_WORDS = {
    "billing": ["invoice", "refund", "charge", "card", "退款", "发票"],
    "outage": ["down", "error", "timeout", "crash", "故障", "崩溃"],
    "praise": ["thanks", "great", "love", "🙂", "谢谢", "很好"],
}
_BAD_MESSAGES = [
    (b"\xff\xfe", "invalid_utf8"),
    (b'{"id": "x", "text"', "invalid_json"),
    (b"[]", "not_an_object"),
    ({"id": "x"}, "missing_text"),
]
_BAD_FEEDBACK = [({"id": "x"}, "missing_label"), ({"label": "billing"}, "missing_id")]


def tenant_of(id):
    return f"tenant{id[-1]}"


@dataclass
class Event:
    at: float  # seconds from the start
    topic: str  # messages or feedback
    partition: int
    value: object
    reason: str | None = None  # why it must be dead-lettered, if it must


class Traffic:
    def __init__(self, seed, partitions, *, retracts=False, assumes=False, ids=200):
        self.events, self.rows = [], []
        self.labels = {}  # each id's label in the end; None if it was taken back
        self.unlabelled = set()
        self.edited = {}  # the text that each such id's label must teach, if that is certain
        self._random = random.Random(seed)
        self._partitions, self._retracts, self._assumes = partitions, retracts, assumes
        stories = [getattr(self, name) for name in sorted(dir(self)) if name.startswith("_tell_")]
        for number in range(ids):
            truth, wrong = self._random.sample(sorted(_WORDS), 2)
            stories[number % len(stories)](f"m{number}", truth, wrong)
        self.events.sort(key=lambda event: event.at)

    def widen(self):
        """Give each message a tenant, and each label a like one for two more outputs."""
        for event in self.events:
            if isinstance(event.value, dict) and "text" in event.value:
                event.value["tenant"] = tenant_of(event.value["id"])
            if isinstance(event.value, dict) and "label" in event.value:
                label = event.value["label"]
                event.value["outputs"] = {"copy": label, "tags": label and ["any", label]}

    def _tell_unlabelled(self, id, truth, wrong):
        self._message(id, truth, self._moment())
        self.unlabelled.add(id)

    def _tell_late(self, id, truth, wrong):
        self._feedback(id, truth, self._message(id, truth, self._moment()) + self._gap())

    def _tell_early(self, id, truth, wrong):
        self._message(id, truth, self._feedback(id, truth, self._moment()) + self._gap())

    def _tell_repeated(self, id, truth, wrong):
        at = self._message(id, truth, self._moment())
        for _ in range(3):
            self._feedback(id, truth, at + self._gap() - self._gap())

    def _tell_corrected(self, id, truth, wrong):
        at = self._message(id, truth, self._moment())
        first, second = sorted(at + self._gap() - self._gap() for _ in range(2))
        self._feedback(id, wrong, first)
        self._feedback(id, truth, second + 0.01)

    def _tell_corrected_after_the_window(self, id, truth, wrong):
        at = self._message(id, truth, self._moment())
        self._feedback(id, wrong, at + self._gap())
        self._feedback(id, truth, at + WINDOW + 0.01 + self._gap())

    def _tell_taken_back(self, id, truth, wrong):
        at = self._feedback(id, wrong, self._message(id, truth, self._moment()) + self._gap() / 2)
        self._feedback(id, None, at + 0.01 + self._gap() / 2)

    def _tell_carried(self, id, truth, wrong):
        self._message(id, truth, self._moment(), label=truth)

    def _tell_carried_and_outranked(self, id, truth, wrong):
        at = self._message(id, truth, self._moment(), label=wrong)
        self._feedback(id, truth, at + 2 * self._gap() - self._gap())

    def _tell_repeated_id(self, id, truth, wrong):
        at = self._message(id, truth, self._moment())
        edited_at = self._message(id, wrong, at + 0.01 + self._gap() / 2)
        first, edit = self.events[-2:]
        labelled_at = self._feedback(id, truth, at + self._gap())
        if abs(labelled_at - edited_at) > 0.002:  # timestamps are whole milliseconds
            self.edited[id] = (edit if edited_at < labelled_at else first).value["text"]
        else:
            self.edited[id] = None

    def _tell_repeated_id_with_labels(self, id, truth, wrong):
        at = self._message(id, truth, self._moment(), label=wrong)
        self._message(id, truth, at + 0.01 + self._gap(), label=truth)

    def _tell_own_text(self, id, truth, wrong):
        at = self._moment()
        self._feedback(id, wrong, at - 0.01 - self._gap() / 2)
        self._feedback(id, truth, at, text=self._text(truth))

    def _tell_orphan(self, id, truth, wrong):
        self._feedback(id, truth, self._moment(), reason="feedback_expired")

    def _tell_too_late(self, id, truth, wrong):
        at = self._message(id, truth, self._moment())
        self.unlabelled.add(id)
        # An assumed label makes the id known for good, so this would be a race with it.
        if not self._assumes:
            self._feedback(id, truth, at + WINDOW + 0.01 + self._gap(), reason="feedback_expired")

    def _tell_trained(self, id, truth, wrong):
        self.rows.append(Example(id, self._text(truth), None, truth))
        self.labels[id] = truth

    def _tell_trained_and_corrected(self, id, truth, wrong):
        self.rows.append(Example(id, self._text(truth), None, wrong))
        self._feedback(id, truth, self._moment() + WINDOW / 2)

    def _tell_careless(self, id, truth, wrong):
        at = self._message(id, truth, self._random.uniform(0, LENGTH / 4))
        at = self._feedback(id, truth, at + self._gap() / 2)
        self._feedback(id, wrong, at + 0.01 + self._gap() / 2, source=CARELESS)
        self.labels[id] = truth if self._retracts else wrong

    def _tell_bad_records(self, id, truth, wrong):
        self._add(self._moment(), "messages", *self._random.choice(_BAD_MESSAGES))
        self._add(self._moment(), "feedback", *self._random.choice(_BAD_FEEDBACK))
        self._add(self._moment(), self._random.choice(["messages", "feedback"]), None)

    def _moment(self):
        return self._random.uniform(WINDOW / 2, LENGTH - WINDOW)

    def _gap(self):
        """Within the window, and often within a tick."""
        return self._random.random() ** 3 * WINDOW * 0.9

    def _text(self, truth):
        rare = f"w{self._random.randrange(1000)}"
        words = self._random.choices(_WORDS[truth], k=3) + self._random.choices(_WORDS["praise"])
        return " ".join([*words, rare])

    def _message(self, id, truth, at, **carried):
        self._add(at, "messages", {"id": id, "text": self._text(truth), **carried})
        if carried:
            self.labels[id] = carried["label"]
        return at

    def _feedback(self, id, label, at, reason=None, **fields):
        self._add(at, "feedback", {"id": id, "label": label, **fields}, reason)
        if not reason:
            self.labels[id] = label
        return at

    def _add(self, at, topic, value, reason=None):
        partitions = self._partitions if topic == "messages" else FEEDBACK_PARTITIONS
        self.events.append(Event(at, topic, self._random.randrange(partitions), value, reason))
