"""The encoder that the log names, opened on another thread so that the worker keeps its session."""

import logging
from concurrent.futures import Executor, Future
from typing import TYPE_CHECKING

from streamnb.engine.join.learner import Encode
from streamnb.engine.log.spec import EncoderSpec
from streamnb.errors import StreamnbError
from streamnb.model.naive_bayes import warm_up

if TYPE_CHECKING:
    from streamnb.model.encoder import Encoder

log = logging.getLogger(__name__)


class Encoders:
    def __init__(self, chosen: str | None, executor: Executor) -> None:
        """`chosen` is --encoder. Without it, a worker opens whichever encoder the log names."""
        self._executor = executor
        self._chosen = open_encoder(chosen) if chosen else None
        self._opening: dict[EncoderSpec, Future[Encoder]] = {}

    @property
    def chosen(self) -> EncoderSpec | None:
        return EncoderSpec(self._chosen.name, self._chosen.identity) if self._chosen else None

    def is_ready(self, wanted: EncoderSpec | None) -> bool:
        """Starts to open it if need be. Raises `StreamnbError` if it cannot be had."""
        if wanted is None:
            return True
        if not self._chosen and wanted not in self._opening:
            self._opening[wanted] = self._executor.submit(_open_and_compile, wanted.name)
        if not self._chosen and not self._opening[wanted].done():
            return False
        try:
            check_identity(self._encoder(wanted), wanted)
        except StreamnbError:
            self._opening.pop(wanted, None)  # so that a later request tries again
            raise
        return True

    def encode(self, wanted: EncoderSpec | None) -> Encode | None:
        """For an encoder that is ready."""
        if wanted is None:
            return None
        encoder = self._encoder(wanted)
        return encoder.encode_one

    def _encoder(self, wanted: EncoderSpec) -> "Encoder":
        return self._chosen or self._opening[wanted].result()


def open_encoder(name: str) -> "Encoder":
    from streamnb.model.encoder import Encoder

    return Encoder.open(name, lambda line: log.info("%s", line))


def _open_and_compile(name: str) -> "Encoder":
    warm_up(vectors=True)
    return open_encoder(name)


def check_identity(encoder: "Encoder", wanted: EncoderSpec) -> None:
    if encoder.identity != wanted.identity:
        raise StreamnbError(
            f"the model learnt with the encoder {wanted.name} ({wanted.identity}), and "
            f"{encoder.name} ({encoder.identity}) gives other vectors; set --encoder to a folder "
            "or a name that has the same files"
        )
