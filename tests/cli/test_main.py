import subprocess
import sys

import pytest

from streamnb.cli.main import COMMANDS


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)


def test_help_lists_every_command_and_loads_no_heavy_library():
    result = python("-X", "importtime", "-m", "streamnb", "--help")
    assert result.returncode == 0
    assert all(f"\n  {command} " in result.stdout for command in COMMANDS)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numba", "numpy", "river", "matplotlib", "kafka", "confluent_kafka"}


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["rnu"], "No such command"),
        (["run", "--model", "deep"], "'adaptive', 'textbook'"),
        (["run", "--name", "a\x1b[31m\nb"], "cannot name a Kafka topic"),
        (["run", "--config", "absent.toml"], "absent.toml"),
    ],
)
def test_an_error_is_one_plain_line(arguments, says):
    result = python("-m", "streamnb", *arguments)
    assert result.returncode != 0
    [line] = result.stderr.splitlines()
    assert says in line
    assert line.isprintable()
