"""Run the benchmarks, or those named, and print their results as Markdown tables."""

import argparse
import os
import signal
import subprocess
import sys
import time
from importlib import import_module
from pathlib import Path

from benchmarks.service.bench import CONTENDERS, BenchmarkError
from benchmarks.service.session import warm_bench
from streamnb.errors import StreamnbError

# Each is a module of this package, with a command line of its own.
MODEL = (
    *("quality", "order", "training", "features", "meaning", "precision", "review"),
    *("certainty", "defaults", "estimates", "model_speed", "model_memory", "limits", "suspects"),
    *("labels_view", "tags", "tenants", "teacher"),
)
# Name, and module of benchmarks.service.
SERVICE = {
    "throughput": "throughput",
    "options": "options",
    "encoder": "encoder",
    "first_start": "first_start",
    "outputs": "outputs",
    "latency": "latency",
    "cluster": "cluster",
    "idle": "idle",
    "waiting": "waiting",
    "unmatched": "unmatched_labels",
    "soak": "soak",
    "ceiling": "ceiling",
    "storage": "storage",
    "history": "history",
    "large": "large_records",
    "http": "http_api",
    "uploads": "stalled_uploads",
    "profile": "profiling",
}
WITH_COMMITS = ("throughput", "encoder", "first_start")
GROUPS = {"model": MODEL, "service": tuple(SERVICE)}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    listed = "; ".join(f"{group} (or any of {', '.join(GROUPS[group])})" for group in GROUPS)
    add("names", nargs="*", metavar="NAME", default=list(GROUPS), help=listed)
    add("--runs", type=int, default=3, help="runs behind each median (default: 3)")
    add("--scale", type=float, default=1.0, help="multiplies the service benchmarks' sizes")
    add("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS, help="only these")
    add(
        "--beside",
        action="append",
        default=[],
        metavar="COMMIT",
        help=f"take turns with this commit from git, in {', '.join(WITH_COMMITS)}; repeatable",
    )
    add("--functions", type=int, default=0, metavar="N", help="list N functions in the profile")
    add(
        "--data",
        type=Path,
        default=os.environ.get("STREAMNB_TEST_DATA"),
        help="folder of NAME.jsonl files (default: $STREAMNB_TEST_DATA)",
    )
    add(
        "--quix-python",
        type=Path,
        default=Path(".venv-quix/bin/python"),
        help="a Python with the quix extra (default: %(default)s)",
    )
    arguments = parser.parse_args()
    names = arguments.names = [each for n in arguments.names for each in GROUPS.get(n, [n])]
    if unknown := [name for name in names if name not in (*MODEL, *SERVICE)]:
        parser.error(f"there is no benchmark named {unknown[0]}: choose from {listed}")
    if arguments.beside and set(WITH_COMMITS).isdisjoint(names):
        parser.error(f"--beside does nothing without one of {', '.join(WITH_COMMITS)}")
    if arguments.runs < 1 or not arguments.scale > 0:
        parser.error("--runs and --scale must be above 0")
    if arguments.data is None or not (arguments.data / "airline_tweets.jsonl").is_file():
        parser.error("set --data or STREAMNB_TEST_DATA to a folder that has airline_tweets.jsonl")
    with_peers = {"throughput", "latency", "cluster", "idle"}
    needs_quix = "quix" in arguments.contenders and with_peers & set(names)
    if needs_quix and not arguments.quix_python.exists():
        parser.error(
            f"{arguments.quix_python} is missing: use `make bench`, give --quix-python, "
            "or leave quix out of --contenders"
        )
    return arguments


def run_model_benchmark(name: str, arguments: argparse.Namespace) -> None:
    """In a process of its own, whose memory and imports are its alone."""
    flags = [f"--runs={arguments.runs}"] if name == "model_speed" else []
    environment = os.environ | {"STREAMNB_TEST_DATA": str(arguments.data)}
    if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *flags], env=environment):
        raise BenchmarkError(f"{name} failed")


def run_service_benchmarks(names: list[str], arguments: argparse.Namespace) -> None:
    with warm_bench(arguments) as bench:
        for name in names:
            began = time.monotonic()
            import_module(f"benchmarks.service.{SERVICE[name]}").run(bench)
            print(f"\n{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)


def main() -> None:
    arguments = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no contender is left
    try:
        for name in arguments.names:
            if name in MODEL:
                run_model_benchmark(name, arguments)
        if names := [name for name in arguments.names if name in SERVICE]:
            run_service_benchmarks(names, arguments)
    except (BenchmarkError, LookupError, StreamnbError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
