"""The memory of `serve` while many uploads of the largest size stall before their last byte."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

from benchmarks.measures import print_table
from benchmarks.service.bench import CLIENTS, Bench, BenchmarkError
from benchmarks.service.contenders import MEGABYTE, running
from benchmarks.service.drain import drain
from benchmarks.service.http_api import LESSONS, started
from benchmarks.service.topics import PATIENCE
from streamnb.broker.ports import LOOPBACK
from streamnb.web.api.bodies import MAX_BODY_BYTES
from streamnb.web.api.uploads import BODY_SECONDS

UPLOADS, MOST_MEGABYTES = 200, 600


def post(port: int, body: bytes, missing_bytes: int = 0) -> int:
    headers = {"Content-Type": "application/json", "Content-Length": len(body) + missing_bytes}
    with closing(HTTPConnection(LOOPBACK, port, timeout=PATIENCE)) as connection:
        connection.request("POST", "/v1/predict", body, headers)
        return connection.getresponse().status


def peak_megabytes(pid: int) -> float:
    """Linux keeps the high-water mark, so no peak can fall between two samples."""
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    return int(kibibytes) * 1024 / MEGABYTE


def run(bench: Bench) -> None:
    body, client = b" " * (MAX_BODY_BYTES - 1), (bench.clients or CLIENTS)[0]
    with running(bench, client) as worker:
        drain(worker, worker.traffic.labelled(LESSONS))
        flags = (
            *(f"--name={worker.topics.name}", f"--client={client}"),
            *(f"--bootstrap-servers={bench.broker.bootstrap_servers}", "--http-port"),
        )
        with (
            started(bench, worker, client, "streamnb", "serve", *flags) as (server, port),
            ThreadPoolExecutor(UPLOADS) as pool,
        ):
            before = server.megabytes()
            uploads = [pool.submit(post, port, body, missing_bytes=1) for _ in range(UPLOADS)]
            wait(uploads, BODY_SECONDS / 2)
            meanwhile = post(port, b'{"text": "my flight is late"}')
            statuses = Counter(upload.result() for upload in uploads)
            peak = peak_megabytes(server.process.pid)
    answers = ", ".join(f"{count} got {status}" for status, count in sorted(statuses.items()))
    print_table(
        f"`serve`, with {UPLOADS} uploads of {MAX_BODY_BYTES:,} bytes that lack their last",
        ["MB before", "peak MB", "the uploads", "a small request meanwhile"],
        [[f"{before:.0f}", f"{peak:.0f}", answers, meanwhile]],
    )
    if peak > MOST_MEGABYTES or meanwhile != 200:
        raise BenchmarkError(f"serve must stay under {MOST_MEGABYTES} MB, and go on answering")
