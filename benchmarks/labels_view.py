"""What the Labels view costs at a million labels, in CPU time and with Kafka in memory.

python -m benchmarks.labels_view --data FOLDER [--labels N]
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import closing

from benchmarks.datasets import Rows, load, parse_with_data
from benchmarks.measures import print_table
from streamnb.engine.log import batches
from streamnb.engine.log.lessons import Lesson, Served
from streamnb.engine.log.spec import ModelSpec
from streamnb.engine.state.specs import new_spec
from streamnb.model.settings import ModelSettings
from streamnb.transport.memory import MemoryTransport
from streamnb.web.labels import LabelTable, Search

TOPIC, BATCH = "lessons", 1_000
SEARCHES = {
    "the newest 50": Search(),
    "a common word": Search(query="card"),
    "a word that no text has": Search(query="zebulon"),
    "a class": Search(label="age_limit"),
    "a labeller who has none": Search(source="nobody"),
}


def log_of(rows: Rows, count: int, spec: ModelSpec) -> MemoryTransport:
    def lesson(number: int) -> Lesson:
        text, label = rows[number % len(rows)]
        made = Lesson(f"ticket-{number}", label, "feedback", number, 0, number, text, source="ann")
        made.served, made.sequence = Served({label: 0.9}, 77, number), number + 1
        return made

    transport = MemoryTransport()
    transport.create(TOPIC, 1, {})
    with closing(transport.publisher()) as publisher:
        for start in range(0, count, BATCH):
            lessons = map(lesson, range(start, start + BATCH))
            for key, value, _ in batches.pack_log(spec, lessons, 1 << 20):
                publisher.send(TOPIC, key, value)
        publisher.flush()
    return transport


def lines(rows: Rows, count: int) -> Iterator[list[str]]:
    spec = new_spec("bench", ModelSettings())
    with closing(LabelTable(TOPIC, log_of(rows, count, spec), lambda: spec)) as table:
        began = time.process_time()
        while table.progress(spec) < 1:
            table.step()
        yield ["reading the log, once", f"{time.process_time() - began:.3f}"]
        for name, search in SEARCHES.items():
            began = time.process_time()
            table.rows(search)
            yield [name, f"{time.process_time() - began:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labels", type=int, default=1_000_000)
    arguments = parse_with_data(parser)
    print_table(
        f"The Labels view, with {arguments.labels:,} labels of banking77's texts",
        ["", "CPU seconds"],
        lines(load(arguments.data, "banking77"), arguments.labels),
    )


if __name__ == "__main__":
    main()
