"""Compiles the model before the worker joins its groups, so that none waits for the compiler."""

import logging

from numba.core import event

from streamnb.model import tags
from streamnb.model.naive_bayes import warm_up
from streamnb.service.settings import Settings

log = logging.getLogger(__name__)


def compile_model(settings: Settings) -> None:
    with event.install_listener("numba:compile", _CompileNotice()):
        vectors = bool(settings.encoder or settings.vector_field)
        warm_up(vectors=vectors, tenants=bool(settings.tenant_field))
        if settings.tags_field:
            tags.warm_up(vectors=vectors)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    is_logged = False

    def on_start(self, _: object) -> None:
        if not self.is_logged:
            self.is_logged = True
            log.info("compiling the model, which takes some seconds; later starts skip this")

    def on_end(self, _: object) -> None:
        pass
