"""`erase` on three real workers, under traffic."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.erasure import places_with, require_only_these_are_gone
from tests.support.judge import settle
from tests.support.traffic import Traffic
from tests.support.waiting import until

pytestmark = pytest.mark.slow

PERSON = "quixotl"
CONDITIONS = ("--containing", PERSON, "--id", "by-id", "--author", "u7")


def test_the_text_is_left_in_no_internal_topic_and_on_no_disk(service):
    traffic = Traffic(service, partitions=3)
    for worker in [service.start("--author-field", "user") for _ in range(3)]:
        worker.ready()
    traffic.message("by-text", f"I am {PERSON.title()}, refund me", "billing")
    traffic.message("by-id", "my parcel is late", "delivery")
    traffic.message("by-author", "my card is locked", "billing", user="u7")
    traffic.message("unlabelled", f"{PERSON} again")
    traffic.message("waiting", "still here")
    traffic.send(2_000)
    traffic.flush()
    settle(service)
    disks = {"worker-1", "worker-2", "worker-3"}

    def is_everywhere():
        return {place.split("/")[0] for place in places_with(service, PERSON)} >= disks | {"seen"}

    until(is_everywhere, "the text to reach every disk")
    dry_run = service.command("erase", *CONDITIONS, "--dry-run")
    assert "Would erase 3 labelled messages and 1 with no label" in dry_run
    assert "lessons" in places_with(service, PERSON)

    with ThreadPoolExecutor(1) as pool:
        erasing = pool.submit(service.command, "erase", *CONDITIONS)
        until(erasing.done, "the erasure", meanwhile=traffic.trickle)

    assert "Erased 3 labelled messages and 1 with no label" in erasing.result()
    assert places_with(service, PERSON) == set()
    traffic.label("waiting", "billing")
    require_only_these_are_gone(service, traffic, {"by-text", "by-id", "by-author"})
    assert places_with(service, PERSON) == set()
