"""Compiles the model before the worker joins its groups, so that none waits for the compiler."""

import logging
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any, cast

from numba.core import event

from streamnb.model import precompile, tags
from streamnb.model.naive_bayes import warm_up
from streamnb.model.scoring import steps
from streamnb.service.settings import Settings

log = logging.getLogger(__name__)


def compile_model(settings: Settings, *, explains: bool) -> None:
    with event.install_listener("numba:compile", compiling := _Compiling()):
        precompile.compile_predicting()
        if compiling.other_half:
            compiling.other_half.wait()  # if it failed, its half is compiled below
        vectors = bool(settings.encoder or settings.vector_field)
        warm_up(vectors=vectors, tenants=bool(settings.tenant_field), explains=explains)
        if settings.tags_field:
            tags.warm_up(vectors=vectors)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _Compiling(event.Listener):  # type: ignore[misc]
    """numba tells it of each function that was not in the cache."""

    is_logged = False
    other_half: subprocess.Popen[bytes] | None = None

    def on_start(self, began: event.Event) -> None:
        if not self.is_logged:
            self.is_logged = True
            log.info("compiling the model, which takes some seconds; later starts skip this")
        has_cache = cast(Any, steps.learn).stats.cache_path is not None
        if began.data["dispatcher"] is steps.read and has_cache and _cores() > 1:
            with suppress(OSError):
                self.other_half = subprocess.Popen(
                    [sys.executable, "-P", "-m", precompile.__name__],
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                    stdin=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )

    def on_end(self, _: object) -> None:
        pass
