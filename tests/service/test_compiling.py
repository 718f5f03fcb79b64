"""A first start shares its compiling with a second process."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
from numba.core import event
from streamnb.service.settings import Settings
from streamnb.service.state.compiling import compile_model

with event.install_recorder("numba:compile") as recorder:
    compile_model(Settings(), explains=False)
print(*{began.data["dispatcher"].py_func.__name__ for _, began in recorder.buffer})
"""


@pytest.mark.slow
@pytest.mark.skipif(os.cpu_count() < 2, reason="one core compiles alone")
def test_the_worker_finds_the_learning_half_in_the_cache_and_the_next_start_finds_all(tmp_path):
    def compiled():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        printed = subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment)
        return set(printed.decode().split())

    first = compiled()

    assert "read" in first and first.isdisjoint({"learn", "unlearn", "_pack", "_scatter"})
    assert "weigh_features" not in first
    assert compiled() == set()
