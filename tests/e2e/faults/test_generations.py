"""The learner is killed or frozen at each step of an erasure, and of the snapshot after it."""

import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest

from streamnb.admin import requests
from streamnb.engine.log.seen import Erasure, Request
from streamnb.transport.clients import connect
from tests.support import striker
from tests.support.erasure import places_with, require_only_these_are_gone, settings_of
from tests.support.judge import settle
from tests.support.traffic import Traffic
from tests.support.waiting import until

# Each test makes six erasures, and restarts or waits for a worker after each.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]


def test_killed(service, timings):
    def restart(victim, traffic):
        assert victim.wait() == -signal.SIGKILL
        victim.start()

    erase_through_each_moment(service, timings, "SIGKILL", restart)


def test_frozen_until_another_has_taken_over(service, timings):
    def wake(victim, traffic):
        [other] = set(service.workers) - {victim}
        until(lambda: other.metric("learner"), "another learner", meanwhile=traffic.trickle)
        victim.signal(signal.SIGCONT)

    erase_through_each_moment(service, timings, "SIGSTOP", wake)


def erase_through_each_moment(service, timings, blow, recover):
    traffic = Traffic(service, partitions=2)
    service.environment["PYTHONPATH"] = str(Path(__file__).parents[3])
    for directory in (service.folder / "first", service.folder / "second"):
        flags = "--state-dir", str(directory), "--session-timeout", "6s", *timings
        service.launch([sys.executable, "-m", striker.__name__, "run", *flags], directory)
    people = [f"quixotl{number}" for number in range(len(striker.MOMENTS))]
    for person in people:
        traffic.message(f"by-{person[-1]}", f"I am {person}", "billing")
    traffic.message("waiting", "still here")
    traffic.send(1_000)
    traffic.flush()
    settle(service)
    send(service, Request("rebuild"))  # for a snapshot that has their names

    def erase(person, moment):
        settle(service)
        until(lambda: has_snapshot_of(service, person), "a snapshot")
        recover(strike_an_erasure(service, traffic, person, blow, moment), traffic)
        traffic.trickle()
        until(lambda: not places_with(service, person), f"{person} to go")

    for person, moment in zip(people, striker.MOMENTS, strict=True):
        erase(person, moment)
    traffic.label("waiting", "billing")
    require_only_these_are_gone(service, traffic, {f"by-{person[-1]}" for person in people})
    assert places_with(service, "quixotl") == set()


def send(service, request):
    settings = settings_of(service)
    with closing(connect(settings.connection)) as transport:
        requests.send(settings, transport, [request])


def has_snapshot_of(service, person):
    """A whole one, which has their name among its words."""
    chunks = service.cluster.read(service.topic("snapshots"))
    number, count = chunks[-1].key().split(b"/")[2:] if chunks else (0, 0)
    return int(number) + 1 == int(count) and "snapshots" in places_with(service, person)


def strike_an_erasure(service, traffic, person, blow, moment):
    """Returns the worker that was struck."""
    draft = service.folder / "draft"
    draft.write_text(" ".join((blow, *moment)))
    draft.replace(service.folder / striker.ORDER)
    send(service, Request("-".join(moment), erasure=Erasure(containing=(person,))))
    line = f"striking {moment[1]} the {moment[0]}"

    def victim():
        return next((worker for worker in service.workers if line in worker.log), None)

    return until(victim, line, meanwhile=traffic.trickle)
