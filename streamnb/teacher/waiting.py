"""The messages that wait for the teacher. They are held in memory only, and the newest go first."""

from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from streamnb.admin.live.holders import Holders, may_join
from streamnb.engine.log.lessons import Label, Lesson
from streamnb.engine.log.seen import Seen
from streamnb.engine.quality.certainty import for_the_teacher
from streamnb.engine.quality.scores import TRAFFIC_WINDOW
from streamnb.teacher.prompt import as_sent

MAX_MESSAGES = 10_000
# More than the part of the log that is read at the start can hold.
_REMEMBERED_LABELS = 250_000


@dataclass(slots=True, eq=False)
class Item:
    id: str
    time: int
    shown: str  # all that the LLM gets of it
    outputs: set[str]  # those that are uncertain, and have no label
    tenant: str | None = None
    # How often its call has failed while others worked, and how many had worked by the last time.
    failures: int = 0
    replies_then: int = -1


class Waiting:
    def __init__(self) -> None:
        self.items: OrderedDict[str, Item] = OrderedDict()
        self.is_erased: Callable[[str], bool] = lambda id: False
        self._holders = Holders()
        # The label's tenant, by a hash of its id and output. Even a person's null outranks the
        # teacher, so it counts.
        self._labelled: OrderedDict[int, str | None] = OrderedDict()
        self._was_certain: deque[bool] = deque(maxlen=TRAFFIC_WINDOW)

    @property
    def unasked_share(self) -> float | None:
        recent = self._was_certain
        return sum(recent) / len(recent) if recent else None

    def add(self, messages: Iterable[Seen]) -> None:
        """A later entry for an id is an edit, a new prediction or a copy."""
        for message in filter(self._holders.admit, messages):
            id, held = message.id, self.items.get(message.id)
            if held and message.time < held.time:
                continue
            uncertain = for_the_teacher(message)
            if not message.is_copy:
                self._was_certain.append(not uncertain)
            outputs = {output for output in uncertain if not self._is_labelled(message, output)}
            shown = as_sent(message.text, message.attributes) if outputs else None
            if held and held.shown == shown:  # so that a call in flight still counts
                held.outputs, held.tenant = outputs, message.tenant
                continue
            self.items.pop(id, None)
            if shown and not self.is_erased(id):
                self.items[id] = Item(id, message.time, shown, outputs, message.tenant)
            if len(self.items) > MAX_MESSAGES:
                self.items.popitem(last=False)

    def note_labels(self, labels: Iterable[Label]) -> None:
        for label in filter(self._holders.admit, labels):
            self.settle(label.id, label.answers, label.tenant)

    def note_lessons(self, lessons: Iterable[Lesson]) -> None:
        for lesson in lessons:
            self._holders.note(lesson)
            is_ignored = lesson.effect and lesson.effect.outcome == "retracted"
            if lesson.origin != "assumed" and not is_ignored:
                self.settle(lesson.id, [lesson.output])

    def settle(self, id: str, outputs: Collection[str], tenant: str | None = None) -> None:
        self._labelled.update({hash((id, output)): tenant for output in outputs})
        while len(self._labelled) > _REMEMBERED_LABELS:
            self._labelled.popitem(last=False)
        if item := self.items.get(id):
            item.outputs.difference_update(outputs)
            if not item.outputs:
                del self.items[id]

    def holds(self, item: Item) -> bool:
        """False once it has been labelled, edited or erased."""
        return self.items.get(item.id) is item

    def put_last(self, item: Item) -> None:
        if self.holds(item):
            self.items.move_to_end(item.id, last=False)

    def prune(self, oldest: int) -> None:
        """Drop the erased messages, and those from before this time."""
        for item in list(self.items.values()):
            if item.time < oldest or self.is_erased(item.id):
                del self.items[item.id]

    def _is_labelled(self, message: Seen, output: str) -> bool:
        key = hash((message.id, output))
        return key in self._labelled and may_join(self._labelled[key], message)
