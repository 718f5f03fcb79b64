"""`streamnb`, but it kills or freezes itself at an exact moment of a generation or a snapshot.

A test orders a blow by writing a signal's name and a moment to the file `ORDER` in the working
directory. The worker that reaches the moment takes the file away, and strikes.
"""

import os
import signal
from pathlib import Path
from types import SimpleNamespace

from streamnb.cli.main import main
from streamnb.service.leader.rewriting import base
from streamnb.service.state import snapshots
from streamnb.transport import clients
from tests.contract.interruption import before_commit

ORDER = "order"
# What the transaction holds, and whether the blow comes before it, while it is open, or after it.
MOMENTS = [
    ("copies", "during"),
    ("end-marker", "before"),
    ("end-marker", "during"),
    ("end-marker", "after"),
    ("snapshot", "during"),
    ("seen-copies", "during"),
]


class _Writer:
    def __init__(self, writer, client):
        self._writer, self._rig = writer, SimpleNamespace(cluster=None, client=client)
        self._last = None
        self.close = writer.close

    def commit(self, records, offsets):
        order, held = Path(ORDER), _what_it_holds(records)
        blow, part, when = order.read_text().split() if order.exists() else (None, "", None)
        # Copies and snapshots take several transactions, and one of them is let through first.
        is_now = held == part and (held in ("end-marker", "seen-copies") or held == self._last)
        self._last = held or self._last

        def strike():
            order.unlink()
            print(f"striking {when} the {part}", flush=True)
            os.kill(os.getpid(), signal.Signals[blow])

        if is_now and when == "during":
            with before_commit(self._rig, self._writer, strike):
                self._writer.commit(records, offsets)
            return
        if is_now and when == "before":
            strike()
        self._writer.commit(records, offsets)
        if is_now and when == "after":
            strike()


def _what_it_holds(records):
    for topic, some in records.items():
        key = some[-1][0]
        if topic.endswith(".snapshots"):
            return "snapshot"
        if topic.endswith(".lessons") and any(each[0].endswith(b"/plan") for each in some):
            return "end-marker"
        if topic.endswith(".lessons") and key.count(b"/") == 3:
            return "copies"
        if topic.endswith(".seen") and any(each[0].startswith(b"copy/") for each in some):
            return "seen-copies"
    return None


def _connect(connection, connect=clients.connect):
    transport = connect(connection)
    writer = transport.writer
    transport.writer = lambda *some, **named: _Writer(writer(*some, **named), connection.client)
    return transport


if __name__ == "__main__":
    base.BYTES_A_STEP = snapshots.SNAPSHOT_CHUNK_BYTES = 30_000
    clients.connect = _connect
    main()
