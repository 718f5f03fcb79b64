"""Messages a second, CPU and memory while draining a backlog, beside peers and other commits."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks.measures import print_table
from benchmarks.releases import ROOT
from benchmarks.service.bench import BLOCK, CLIENTS, CONTENDERS, TITLES, Bench, Figures
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain, figures
from benchmarks.service.traffic import SCENARIOS, Traffic, mixed_text, repeated

# Of one stream. A span of a second or two would leave out most of streamnb's writing to disk.
OUR_MESSAGES, PEERS_MESSAGES = 150_000, 20_000


class Case(NamedTuple):
    kind: str
    commit: str | None = None
    code: Path = ROOT


def measure(bench: Bench, scenario: str, case: Case) -> Figures:
    inputs = SCENARIOS[scenario]
    count = bench.messages(OUR_MESSAGES if case.kind in CLIENTS else PEERS_MESSAGES)
    records_a_block = sum(1 for _ in inputs(Traffic(repeated(bench.tweets)), BLOCK))
    commits = {"commit_every": records_a_block, "commit_interval": 3600}
    with running(bench, case.kind, code=case.code, **commits) as contender:
        drain(contender, inputs(contender.traffic, BLOCK))
        return figures(drain(contender, inputs(contender.traffic, count)), count) | {"count": count}


def run(bench: Bench) -> None:
    _, *others = bench.codes().items()
    cases = [
        Case(kind, *code)
        for kind in bench.among(CONTENDERS)
        for code in [(), *(others if kind in CLIENTS else ())]
    ]
    texts = {"plain tweets": bench, "mixed text": replace(bench, tweets=mixed_text(bench.data))}
    for text, scenario in product(texts, SCENARIOS):
        results = bench.medians(cases, partial(measure, texts[text], scenario))
        print_table(
            f"Throughput, {text}, {scenario}",
            ["", "messages", "a second", "× river loop", "× Quix", "CPU µs each", "peak MB"],
            (_row(case, results) for case in cases),
        )


def _row(case: Case, results: dict[Case, Figures]) -> list[str]:
    result, peers = results[case], (results.get(Case(kind)) for kind in ("river", "quix"))
    return [
        TITLES[case.kind] + (f", {case.commit}" if case.commit else ""),
        f"{result['count']:,.0f}",
        f"{result['rate']:,.0f}",
        *(f"{result['rate'] / peer['rate']:.2f}" if peer else "" for peer in peers),
        f"{result['cpu']:.1f}",
        f"{result['megabytes']:.0f}",
    ]
