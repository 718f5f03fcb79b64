"""`repredict`: names the waiting messages of a time to the learner, which predicts them again.

The learner takes a few at a time between its other work, and revises only what differs from the
last answer. So a run that is cut short, or repeated, writes nothing twice.
"""

import uuid
from contextlib import closing
from itertools import islice

from streamnb.admin.requests import OnProgress, Patience, follow, in_parts, require_writable, send
from streamnb.engine.log import batches
from streamnb.engine.log.seen import Repredict, Repredicted, Seen
from streamnb.errors import TransientError
from streamnb.migrations.records import readable
from streamnb.service.io.reading import read_stored
from streamnb.service.settings import Settings
from streamnb.transport.base import OffsetGoneError, Transport

# The learner takes a request's ids in one transaction, so their texts are bounded too.
_IDS_A_REQUEST, _CHARACTERS_A_REQUEST = 500, 1_000_000
# Only this many requests wait at once, so that live messages are not held up behind them.
_REQUESTS_AT_ONCE = 8


def repredict(
    settings: Settings,
    transport: Transport,
    times: range,
    dry_run: bool,
    on_progress: OnProgress,
) -> Repredicted:
    """For the messages whose times, in milliseconds since the epoch, are in the range."""
    require_writable(settings, transport)
    topic, total = settings.topics.seen, Repredicted(uuid.uuid4().hex, 0)
    try:
        sizes = _text_sizes(transport, topic, times)
    except OffsetGoneError as error:
        raise TransientError(f"{settings.name} trimmed {topic} meanwhile; try again") from error
    parts = in_parts(sizes, sizes.__getitem__, _CHARACTERS_A_REQUEST, _IDS_A_REQUEST)
    requests = (Repredict(total.request_id, ids, dry_run) for ids in parts)
    patience, sent = Patience(settings, "some of the messages are"), 0
    with closing(follow(transport, topic, transport.offset_ranges(topic)[0].end)) as written:
        while some := list(islice(requests, _REQUESTS_AT_ONCE)):
            send(settings, transport, some, a_record=1)
            sent += sum(len(each.ids) for each in some)
            while total.asked < sent:
                before, records = total.asked, readable(next(written))
                for record in (each for each in records if each.key == batches.FROM_LEARNER):
                    for entry in batches.unpack_seen(record):
                        if type(entry) is Repredicted and entry.request_id == total.request_id:
                            total.add(entry)
                on_progress(total.asked / len(sizes))
                patience.wait(has_moved=total.asked > before)
    return total


def _text_sizes(transport: Transport, topic: str, times: range) -> dict[str, int]:
    return {
        entry.id: len(entry.text)
        for record in read_stored(transport, topic, None)
        for entry in batches.unpack_seen(record)
        if type(entry) is Seen and entry.time in times
    }
