"""Stopping a commit just before its last step, on any transport."""

from contextlib import contextmanager


class Killed(BaseException):
    """Not an Exception, so that no transport tidies up after it."""


def kill():
    raise Killed


@contextmanager
def before_commit(rig, writer, action):
    """Run the action when the records and offsets are in the transaction and it is still open."""
    if rig.cluster:

        def fault(step):
            if step == "before_commit":
                rig.cluster.fault = None
                action()

        rig.cluster.fault = fault
        yield
        return
    producer = writer._producer
    last_step = {"kafka-python": "end_transaction", "confluent": "commit_transaction"}[rig.client]

    class Interrupted:
        def __getattr__(self, name):
            if name == last_step and writer._producer is self:
                writer._producer = producer
                action()
            return getattr(producer, name)

    writer._producer = Interrupted()
    yield


def leave_open(rig, writer, records, offsets):
    """Leave a transaction open, as a process killed in the middle of it does."""
    try:
        with before_commit(rig, writer, kill):
            writer.commit(records, offsets)
    except Killed:
        return
    raise AssertionError("the commit was not interrupted")
