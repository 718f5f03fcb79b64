"""Which tenant holds each recent id, for a process that reads entries before the learner has."""

from collections import OrderedDict

from streamnb.engine.log.lessons import Label, Lesson
from streamnb.engine.log.seen import Seen

_REMEMBERED_IDS = 100_000


class Holders:
    def __init__(self) -> None:
        self._by_hash: OrderedDict[int, str] = OrderedDict()

    def admit(self, entry: Seen | Label) -> bool:
        """False if the learner will refuse it. The first message with an id gives it a holder."""
        is_message = isinstance(entry, Seen) or entry.origin == "message"
        holder = self._by_hash.get(hash(entry.id))
        if holder and entry.tenant != holder:
            return not (is_message or entry.tenant)  # feedback need not name its tenant
        if is_message:
            self.note(entry)
        return True

    def note(self, entry: Seen | Label | Lesson) -> None:
        """For one that is known to be the holder's, as every lesson is."""
        if entry.tenant:
            self._by_hash[hash(entry.id)] = entry.tenant
            if len(self._by_hash) > _REMEMBERED_IDS:
                self._by_hash.popitem(last=False)


def may_join(labels_tenant: str | None, message: Seen) -> bool:
    """For a label that was read before its message."""
    return message.tenant is None or labels_tenant in (None, message.tenant)
