"""What tags, a further output, tenants and decisions each cost, beside a service with none."""

import re
from collections import Counter
from functools import partial
from zlib import crc32

from msgspec import json

from benchmarks.measures import print_table
from benchmarks.service.bench import BLOCK, Bench, Figures
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain, figures

MESSAGES, TAGS, TENANTS = 60_000, 50, 10_000
_TAGGED = ["--label-field=label", "--tags-field=tags"]
CASES = {
    "one output": [],
    f"and one of {TAGS} tags": _TAGGED,
    "and a second of classes too": [*_TAGGED, "--label-field=length"],
    f"one output, {TENANTS:,} tenants": ["--tenant-field=shop"],
    "one output, decisions": ["--decisions-topic=bench.decisions", "--copy-field=shop"],
}


def _long_words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{6,}", text.lower()))


def measure(bench: Bench, tags: set[str], case: str) -> Figures:
    """Every case gets the same records. A tweet's tags are the common long words that it has."""
    texts = {}

    def encode(fields: dict[str, str]) -> bytes:
        id = fields["id"]
        if "text" in fields:
            texts[id] = fields["text"]
            return json.encode(fields | {"shop": crc32(id.encode()) % TENANTS})
        more = {"tags": sorted(_long_words(texts[id]) & tags), "length": len(texts[id]) // 50}
        return json.encode(fields | more)

    count = bench.messages(MESSAGES)
    with running(bench, bench.fastest_client, *CASES[case]) as service:
        service.traffic.encode = encode
        drain(service, service.traffic.with_feedback(10 * BLOCK))
        return figures(drain(service, service.traffic.with_feedback(count)), count)


def run(bench: Bench) -> None:
    words = Counter(word for text, _ in bench.tweets for word in sorted(_long_words(text)))
    tags = {word for word, _ in words.most_common(TAGS)}
    results = bench.medians(list(CASES), partial(measure, bench, tags))
    first = next(iter(results.values()))["rate"]
    print_table(
        f"Outputs, on {bench.fastest_client}, one in ten labelled by feedback",
        ["", "messages a second", "share of the first", "CPU µs each", "peak MB"],
        (
            [
                case,
                f"{r['rate']:,.0f}",
                f"{r['rate'] / first:.0%}",
                f"{r['cpu']:.0f}",
                f"{r['megabytes']:.0f}",
            ]
            for case, r in results.items()
        ),
    )
