"""Finds a time by which the learner has noted every message, whichever worker served it.

Only then can it tell that a label's message never came, and is not just in some worker's backlog.
"""

from streamnb.service.site import Site


class Horizon:
    """Notes the messages' end offsets, waits for the group to commit them, and then for the
    learner to read what was handed over up to that point."""

    def __init__(self, site: Site, now: int) -> None:
        self.time = now
        self._settings, self._transport = site.settings, site.transport
        self._spans = site.transport.spans(site.settings.topics.messages)
        self._seen_end: int | None = None

    def is_reached(self, seen_position: int) -> bool:
        topics = self._settings.topics
        if self._seen_end is None:
            done = self._transport.committed(self._settings.name, topics.messages, self._spans)
            if done is None or any(done.get(p, s.start) < s.end for p, s in self._spans.items()):
                return False
            self._seen_end = self._transport.spans(topics.seen)[0].end
        return seen_position >= self._seen_end
