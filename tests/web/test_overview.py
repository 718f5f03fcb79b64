"""The Overview, in headless Chromium, through a name's start, a drift, and its worker's end."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.cluster import Cluster
from tests.support.site import Site
from tests.support.waiting import until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

CLASSES = [f"card_payment_not_recognised_{letter}" for letter in "abcdefghijkl"]


def test_it_says_whether_the_service_works_and_what_happened(
    bootstrap_servers, name, tmp_path, visit
):
    def work(numbers, *, shift=0, words="", labelled=True):
        """Each class has a word of its own, until the labels shift."""
        for start in numbers[::100]:
            messages = [
                {"id": f"m{n}", "text": f"{CLASSES[n % 12][-1] * 5} {words.format(n=n)}"}
                | ({"label": CLASSES[(n + shift) % 12]} if labelled else {})
                for n in range(start, min(start + 100, numbers.stop))
            ]
            site.produce("messages", *messages)
        until(lambda: site.worker.metric("messages_total") == numbers.stop, "the predictions")

    targets = "--target-precision", "0.9", "--target-precision", f"{CLASSES[0]}=0.97"
    with Site(Cluster(bootstrap_servers), name, tmp_path, *targets) as site:
        page = visit(site, viewport={"width": 360, "height": 740})
        page.get_by_role("link", name="Overview").click()
        work(range(20), labelled=False)
        automated, health = page.locator("#figures .card").nth(1), page.locator("#health")
        expect(automated).to_contain_text(re.compile("0.0%.*before the model had 100 labels"))
        expect(health).to_contain_text(re.compile("1 worker is running.*No drift was found"))
        expect(page.locator("#targets tr", has_text=CLASSES[0])).to_contain_text("97.0%")

        work(range(20, 2_400))
        work(range(2_400, 3_400), shift=1)
        work(range(3_400, 4_600), words="qx{n}z wq{n}k", labelled=False)
        drifts = site.worker.series("drift_events_total")
        assert drifts["errors"] and drifts["unseen_words"]
        expect(health).to_contain_text(f"Drift was found {sum(drifts.values()):.0f} times")
        page.get_by_role("button", name="Refresh").click()
        expect(page.locator("#period")).to_contain_text(re.compile(r"As of \d\d:.*4,600 messages"))
        expect(page.locator("#timeline line.drift")).to_have_count(int(sum(drifts.values())))
        accuracy = [point["share"] for point in site.get("history")["accuracy"]]
        assert min(accuracy[5:]) < 0.8 and min(accuracy[len(accuracy) // 2], accuracy[-1]) > 0.95
        expect(page.locator("#timeline .caption")).to_contain_text("Accuracy was 100% at best")

        classes = page.locator("#changes .card", has_text="Share of predictions")
        classes.get_by_role("button", name="Show all 12").click()
        expect(classes.locator("tbody tr")).to_have_count(12)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_label("Period").select_option(index=5)
        compared = page.locator("#changes tr", has_text="Right, of all messages")
        expect(compared.locator("td")).to_have_text([re.compile("Right"), *[re.compile("%")] * 2])

        site.worker.stop()
        site.produce("messages", *({"text": "anybody?"} for _ in range(500)))
        expect(health).to_contain_text(
            re.compile(r"No worker is running.*About 50\d messages wait")
        )
