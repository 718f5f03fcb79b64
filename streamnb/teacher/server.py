"""All of `streamnb teach` in one call."""

import logging
import threading
import time
from contextlib import ExitStack, closing

from streamnb.admin.live.state import missing_service
from streamnb.errors import TransientError
from streamnb.service.observe.http import serving_http
from streamnb.service.settings import Settings
from streamnb.teacher.llm import Llm
from streamnb.teacher.metrics import TeacherMetrics
from streamnb.teacher.teacher import Teacher
from streamnb.transport.clients import connect

_SECONDS_BETWEEN_TRIES, _SECONDS_FOR_LAST_CALLS = 1.0, 5.0

log = logging.getLogger(__name__)


def teach(settings: Settings, stop: threading.Event) -> None:
    """Work until `stop` is set."""
    url, model, topics = settings.llm_url, settings.llm_model, settings.topics
    assert url and model
    with ExitStack() as resources:
        enter, metrics = resources.enter_context, TeacherMetrics(settings.name)
        llm = Llm(url, model, settings.llm_api_key)
        port = enter(serving_http(metrics, settings.metrics_host, settings.metrics_port))
        log.info("metrics at http://%s:%d/metrics", settings.metrics_host, port)
        transport = enter(closing(connect(settings.connection)))
        teacher, complaint = None, None
        while not stop.is_set():
            try:
                if teacher is None:
                    needed = topics.lessons, topics.seen, topics.positions, topics.feedback
                    if not all(map(transport.describe, needed)):
                        raise TransientError(missing_service(settings))
                    teacher = enter(closing(Teacher(settings, transport, llm, metrics)))
                    log.info("uncertain messages go to %s at %s", model, url)
                teacher.step()
                complaint = None
            except TransientError as error:
                if complaint is None:
                    log.warning("%s", error)
                complaint = error
                stop.wait(_SECONDS_BETWEEN_TRIES)
            metrics.note_turn(is_following=bool(teacher and teacher.is_following and not complaint))
        give_up = time.monotonic() + _SECONDS_FOR_LAST_CALLS
        while teacher and teacher.send_answers() and time.monotonic() < give_up:
            time.sleep(0.05)
    log.info("stopped")
