"""What the costliest records take of a worker's CPU and memory, within the limits and past them.

python -m benchmarks.limits [--kinds KIND ...] [--match TEXT]

Each record is decoded, predicted and learnt in a process of its own, by a model that knows
banking77's classes. That is done at least twice, as a text costs more once its features are known,
and the slowest time counts. It needs Linux, and ends with status 1 if any record passes a bound.
"""

import argparse
import gc
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import psutil
from msgspec.json import encode

from benchmarks import datasets
from benchmarks.costly_records import Case, json_values, schemas, texts
from benchmarks.measures import print_table
from benchmarks.service.stalled_uploads import peak_megabytes
from streamnb.engine.join.learner import Learner
from streamnb.engine.offline import OfflineService
from streamnb.engine.output import Output, SizeLimits
from streamnb.engine.pipeline import Codecs, Pipeline
from streamnb.engine.records.decoding import Decoder
from streamnb.engine.records.examples import Example
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.unpacking import SchemaReaders
from streamnb.engine.settings import EngineSettings
from streamnb.model.naive_bayes import warm_up
from streamnb.model.settings import ModelSettings
from streamnb.wire import Record

MOST_SECONDS, MOST_SECONDS_TO_REFUSE, MOST_MEGABYTES = 1.0, 0.5, 200
LESSONS = 1_000
KINDS = {
    "json": json_values.JSON,
    "text": texts.TEXTS,
    "explained": texts.EXPLAINED,
    "html": texts.HTML,
    "email": texts.MAIL,
    "avro": schemas.AVRO,
    "protobuf": schemas.PROTOBUF,
    "debezium": json_values.DEBEZIUM,
}

Result = TypeVar("Result")


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    refusal: str | None

    def fault(self, case: Case) -> str:
        if self.refusal != case.refusal:
            return f"should be {case.refusal or 'taken'}"
        if self.seconds > (MOST_SECONDS_TO_REFUSE if self.refusal else MOST_SECONDS):
            return "too slow"
        return "too much memory" if self.megabytes > MOST_MEGABYTES else ""


def measure(case: Case, value: bytes, learner: Learner) -> Cost:
    settings = EngineSettings(records=case.form, explain=case.explain)
    # A table's changes are both inputs, so each is decoded twice.
    is_shared = case.form.envelope == "debezium"
    readers = SchemaReaders(message=case.reader and case.reader())
    decoder = Decoder(case.form, readers, is_shared=is_shared)
    pipeline = Pipeline(settings, SizeLimits(), Codecs(decoder, encode))
    before, seconds, output = psutil.Process().memory_info().rss / 1e6, 0.0, Output()
    examples = learner.state.first.examples
    for offset, name in enumerate(list(learner.state.model.class_names)[: case.times]):
        label = encode({"id": f"messages-0-{offset}", "label": name})
        inputs = [(value, False), *[(value, True)] * is_shared, (label, True)]
        began, output = time.process_time(), Output()
        for data, is_feedback in inputs:
            record = Record("messages", 0, offset, 0, None, data)
            record.is_feedback, output.load = is_feedback, 0
            pipeline.serve_and_learn([record], learner, output, 0)
        seconds = max(seconds, time.process_time() - began)
    megabytes = peak_megabytes(psutil.Process().pid) - before
    refusal = next(iter(output.reasons), None)
    if not refusal and learner.state.first.examples == examples:
        refusal = "nothing learnt"
    return Cost(seconds, megabytes, refusal)


def _forked(function: Callable[[], Result]) -> Result:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with receiver, sender:
        process = context.Process(target=lambda: sender.send(function()))
        process.start()
        sender.close()  # so that a child that fails ends the wait
        result = receiver.recv()
    process.join()
    return result


def _line(kind: str, case: Case, learner: Learner) -> list[str]:
    with tempfile.NamedTemporaryFile() as file:
        # Made elsewhere, or the memory that making it had freed would hide some of its cost.
        size = _forked(lambda: Path(file.name).write_bytes(case.value()))
        cost = _forked(lambda: measure(case, file.read(), learner))
    figures = f"{size / 1e6:.2f}", f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}"
    return [kind, case.name, *figures, cost.refusal or "learnt", cost.fault(case)]


def _trained(rows: datasets.Rows) -> Learner:
    service = OfflineService(EngineSettings(), ModelSettings())
    for number, (text, label) in enumerate(rows):
        service.train(Example(str(number), text, label=label))
    return service.learner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--match", default="", help="only the records with this in their names")
    arguments = datasets.parse_with_data(parser)
    rows = datasets.load(arguments.data, "banking77")[:LESSONS]
    # Libraries and compiled code are loaded once for a worker, and are no record's cost.
    warm_up(vectors=True)
    small = encode({"text": "Subject: é\n\nf.r.e.е ﷺ", "vector": [1, 2], "features": {"n": 1}})
    for text_format in ("html", "email"):
        form = RecordFormat(text_format=text_format, vector_field="vector")
        measure(Case("", bytes, form=form, explain=1), small, _trained(rows[:20]))
    learner, lines = _trained(rows), []
    gc.freeze()  # as `streamnb run` does
    gc.set_threshold(100_000)

    def measured() -> Iterator[list[str]]:
        for kind in arguments.kinds:
            for case in (case for case in KINDS[kind] if arguments.match in case.name):
                lines.append(_line(kind, case, learner))
                yield lines[-1]

    header = ["kind", "record", "its MB", "CPU s", "MB more at the peak", "outcome", "fault"]
    print_table("The costliest records", header, measured())
    if faults := sum(bool(line[-1]) for line in lines):
        sys.exit(f"error: {faults} of {len(lines)} records have a fault")


if __name__ == "__main__":
    main()
