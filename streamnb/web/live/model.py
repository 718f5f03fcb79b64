"""The model that requests are answered with, and its encoder."""

import logging
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from streamnb.admin.live.state import LiveState
from streamnb.engine.join.learner import Encode
from streamnb.engine.state.model_state import ModelState
from streamnb.service.clock import Clock
from streamnb.service.settings import Settings
from streamnb.service.state.encoders import Encoders
from streamnb.transport.base import Transport
from streamnb.web.errors import ApiError

log = logging.getLogger(__name__)


class Serving(NamedTuple):
    state: ModelState
    encode: Encode | None


class LiveModel(LiveState):
    def __init__(self, settings: Settings, transport: Transport, clock: Clock) -> None:
        super().__init__(settings, transport, clock)
        self.serving: Serving | None = None
        self._encoders = Encoders(
            settings.encoder, self._resources.enter_context(ThreadPoolExecutor(1))
        )

    def require(self) -> Serving:
        if self.serving is None:
            detail = f"the model of {self._settings.name} is not loaded yet; try again shortly"
            raise ApiError(503, "not_ready", f"{detail}. If this lasts: {self._obstacle}")
        return self.serving

    def encode(self, text: str) -> bytes | None:
        encode = self.require().encode
        return encode(text) if encode else None

    def _publish(self, state: ModelState | None) -> None:
        if state is None:
            self.serving = None
        elif state is self._published or not self._encoders.is_ready(state.spec.encoder):
            return
        else:
            self.serving = Serving(state, self._encoders.encode(state.spec.encoder))
            log.info("serving version %d, with %d examples", state.version, state.first.examples)
            if self._settings.encoder and not state.spec.encoder:
                log.warning("--encoder is ignored: the model has none. See `streamnb rebuild`")
        super()._publish(state)
