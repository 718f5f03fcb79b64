"""What Avro, a target precision and an encoder each cost, beside the service without them."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import fastavro
import numpy as np
import onnxruntime
import tokenizers
from msgspec import json

from benchmarks.meaning import ENCODER
from benchmarks.measures import print_table
from benchmarks.service.bench import BLOCK, Bench, Figures
from benchmarks.service.contenders import running
from benchmarks.service.drain import drain, figures
from benchmarks.service.throughput import OUR_MESSAGES
from streamnb.broker.ports import LOOPBACK
from streamnb.engine.predicting.encoding_ahead import THREADS
from streamnb.model.encoder import MAX_TOKENS
from streamnb.model.encoder_files import find_files

ENCODED_MESSAGES, ENCODER_BATCH = 4_000, 32
JSON, AVRO, TARGET = "JSON", "Avro", "--target-precision 0.95"
IN_SERVICE = "the service with it"
ALONE = {
    f"the encoder alone, in batches of {ENCODER_BATCH}, threads: {threads}": threads
    for threads in (THREADS, 1)
}

_SCHEMA = {
    "type": "record",
    "name": "Tweet",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "text", "type": ["null", "string"], "default": None},
        {"name": "label", "type": ["null", "string"], "default": None},
    ],
}
_PARSED = fastavro.parse_schema(_SCHEMA)


def _as_avro(fields: dict[str, str]) -> bytes:
    stream = BytesIO()
    fastavro.schemaless_writer(stream, _PARSED, fields)
    return b"\0" + (1).to_bytes(4) + stream.getvalue()


class _OneSchema(BaseHTTPRequestHandler):
    """Stands in for a registry, which the service asks only once."""

    def do_GET(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.encode({"schema": json.encode(_SCHEMA).decode()}))

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def _registry() -> Iterator[str]:
    with HTTPServer((LOOPBACK, 0), _OneSchema) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


def _drained(bench: Bench, count: int, *flags: str, is_avro: bool = False) -> Figures:
    with running(bench, bench.fastest_client, *flags) as service:
        if is_avro:
            service.traffic.encode = _as_avro
        drain(service, service.traffic.with_feedback(BLOCK))
        return figures(drain(service, service.traffic.with_feedback(count)), count)


def measure(bench: Bench, registry: str, case: str) -> Figures:
    flags = {JSON: [], AVRO: [f"--schema-registry-url={registry}"], TARGET: TARGET.split()}[case]
    return _drained(bench, bench.messages(OUR_MESSAGES), *flags, is_avro=case == AVRO)


def measure_encoder(bench: Bench, case: str) -> Figures:
    count = bench.messages(ENCODED_MESSAGES)
    if case == IN_SERVICE:
        return _drained(bench, count, f"--encoder={ENCODER}")
    texts = [text for text, _ in bench.tweets[BLOCK : BLOCK + count]]
    return {"rate": _in_batches(texts, ALONE[case])}


def _in_batches(texts: list[str], threads: int) -> float:
    """Texts a second, sorted by length to spare padding. Each thread takes whole batches."""
    files = find_files(ENCODER, print)
    tokenizer = tokenizers.Tokenizer.from_file(files.tokenizer)
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(max_length=MAX_TOKENS)
    encode = tokenizer.compile().encode
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(files.network, options)
    began = time.perf_counter()
    rows = sorted((encode(text).ids for text in texts), key=len)

    def run_batch(start: int) -> None:
        batch = rows[start : start + ENCODER_BATCH]
        ids = np.zeros((len(batch), len(batch[-1])), np.int64)
        for padded, row in zip(ids, batch, strict=True):
            padded[: len(row)] = row
        mask, types = (ids > 0).astype(np.int64), np.zeros_like(ids)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
        (session.run(None, inputs)[0] * mask[..., None]).sum(axis=1)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(run_batch, range(0, len(rows), ENCODER_BATCH)))
    return len(texts) / (time.perf_counter() - began)


def _show(title: str, results: dict[str, Figures]) -> None:
    first = next(iter(results.values()))["rate"]
    print_table(
        title,
        ["", "messages a second", "share of the first"],
        ([case, f"{r['rate']:,.0f}", f"{r['rate'] / first:.0%}"] for case, r in results.items()),
    )


def run(bench: Bench) -> None:
    how = f"on {bench.fastest_client}, one in ten labelled by feedback"
    with _registry() as registry:
        results = bench.medians([JSON, AVRO, TARGET], partial(measure, bench, registry))
    _show(f"Formats and targets, {how}", results)
    results = bench.medians([*ALONE, IN_SERVICE], partial(measure_encoder, bench))
    _show(f"{ENCODER}, {how}", results)
