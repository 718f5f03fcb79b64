"""`serve` with a real encoder."""

import pytest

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
