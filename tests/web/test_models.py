"""`serve` on other kinds of model: with a real encoder, and on the first release's format."""

import pytest
from tests.support.released import unpack_first_release

from tests.support.cluster import Cluster
from tests.support.site import Site
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

LESSONS = [
    *((f"please refund {thing}", "billing") for thing in ("my order", "the fee", "me", "it")),
    *((f"my parcel is {state}", "shipping") for state in ("late", "lost", "not here", "stuck")),
]


def assert_both_answer_alike(site, tag):
    texts = "I want my money back", "package never came", "refund the parcel"
    messages = [{"id": f"{tag}-{at}", "text": text} for at, text in enumerate(texts)]
    site.produce("messages", *messages)
    until(lambda: messages[-1]["id"] in site.predictions(), "the predictions")
    expected = [site.predictions()[message["id"]] for message in messages]
    assert site.post("predict", messages) == expected
    return [each["label"] for each in expected]


def test_with_an_encoder_http_and_kafka_give_the_same_prediction(bootstrap_servers, name, tmp_path):
    flags = "--encoder", "Xenova/all-MiniLM-L6-v2"
    with Site(Cluster(bootstrap_servers), name, tmp_path, *flags) as site:
        site.teach(LESSONS)
        assert assert_both_answer_alike(site, "m")[:2] == ["billing", "shipping"]
        until(lambda: site.queued().get("m-1", {}).get("label") == "shipping", "the queue")


def test_it_works_beside_a_released_worker_and_through_an_upgrade(
    bootstrap_servers, name, tmp_path, cache
):
    site = Site(Cluster(bootstrap_servers), name, tmp_path)
    ours = site.service.environment
    released = unpack_first_release(cache.mkdir("first-release-web"))
    site.service.environment = ours | {"PYTHONPATH": str(released)}
    try:
        old = site.service.start().ready()
        site.service.environment = ours
        site.start_server()
        site.teach(LESSONS)
        site.enqueue({"id": "m1", "text": "charged twice"})
        site.post("feedback", [{"id": "m1", "label": "wrong"}, {"id": "m1", "label": "billing"}])
        until(lambda: site.examples() == {"billing": 5, "shipping": 4}, "the correction")

        old.stop()
        site.service.start(directory=old.directory).ready()
        assert_both_answer_alike(site, "before")
        site.service.command("upgrade")
        site.teach([("where is the courier", "shipping")])
        assert_both_answer_alike(site, "after")
    finally:
        site.close()
