"""The routes that only read: the model, its quality, and what changed."""

import threading
import time
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from streamnb.admin.diagnosis import diagnose
from streamnb.admin.inspection import describe_model
from streamnb.durations import milliseconds, parse_duration
from streamnb.engine.predicting.descriptions import described_classes
from streamnb.engine.state.model_state import ModelState
from streamnb.web.api.bodies import MAX_ITEMS, as_json, whole_number
from streamnb.web.errors import ApiError
from streamnb.web.live.backend import Backend
from streamnb.web.live.tail import Drift
from streamnb.web.overview.figures import figures
from streamnb.web.overview.timeline import Timeline
from streamnb.web.overview.workers import workers

# A diagnosis reads two periods of Kafka. A slow one is reused, ten seconds for each second extra.
_QUICK_DIAGNOSIS_SECONDS, _DIAGNOSIS_REUSE = 3.0, 10


class ViewRoutes:
    """Starlette runs the routes that are not coroutines on a thread, so they may wait for locks."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._model, self._settings = backend, backend.model, backend.settings
        self._engine, self._form = backend.engine, backend.engine.records
        self._diagnosing = threading.Lock()
        self._diagnosis: tuple[object, float, dict[str, Any]] | None = None

    def model(self, request: Request) -> Response:
        backend, words = self._backend, whole_number(request, "words", 8)
        if words > MAX_ITEMS:
            raise ApiError(413, "list_too_long", f"words may be up to {MAX_ITEMS}")
        state = backend.latest_state() if backend.is_kafka_up else self._model.require().state
        name = None  # which stands for the first output that has labels
        with self._model.lock:
            if request.query_params.get("output"):
                output = self._output(request)
                state.output(output, self._form.outputs[output])  # it may have no label yet
                name = output or "label"
            return as_json(describe_model(self._settings.name, state, backend.clock(), words, name))

    def overview(self, request: Request) -> Response:
        backend, tail, state = self._backend, self._backend.tail, self._model.require().state
        name = self._output(request)
        traffic = [each[name] for each in tail.traffic.copy() if name in each]
        with self._model.lock:
            output = state.output(name, self._form.outputs[name])
            thresholds = state.thresholds.get(name, self._engine.of(name).wanted)
            report = output.scoreboard.report(traffic, thresholds)
        # The workers' notes of drift reach only as far back as the seen topic was read.
        drifts, last = list(tail.drifts), output.scoring.last_drift_time
        if last and all(each.kind != "errors" for each in drifts):
            drifts = sorted([*drifts, Drift(last, "errors")])
        service = workers(backend) | {
            "last_message_time": tail.last_message_time,
            "drifts": [each._asdict() for each in drifts],
            "watched_since": tail.first_time,
        }
        return as_json(figures(report, self._engine) | service)

    def diagnosis(self, request: Request) -> Response:
        return as_json(self._history(request)["diagnosis"])

    def history(self, request: Request) -> Response:
        return as_json(self._history(request))

    def status(self, state: ModelState) -> dict[str, Any]:
        """What the page polls for, once there is a model."""
        with self._model.lock:
            outputs = [self._described(name, state) for name in self._form.outputs]
        return {
            "model_version": state.version,
            "history": state.spec.sequence,  # changes with each erasure, retraction and rename
            "outputs": outputs,
            "has_tenants": bool(self._form.tenant_field),
            "has_traffic": self._backend.tail.last_message_time is not None,
            "messages_topic": self._settings.topics.messages,
        }

    def _described(self, name: str, state: ModelState) -> dict[str, Any]:
        """An output, with the classes that it has learnt and those that the settings name."""
        form, allowed = self._form, self._engine.of(name).classes
        output = state.output(name, form.outputs[name])
        classes = described_classes(state, self._engine, name)
        return {
            "name": name,
            "title": form.path_of(name),
            "is_tags": output.is_tags,
            "examples": output.examples,
            "classes": [{"label": label, "description": text} for label, text in classes.items()],
            "takes_new_classes": not allowed,
        }

    def _output(self, request: Request) -> str:
        given = request.query_params.get("output")
        return self._backend.output_named(given) if given else next(iter(self._form.outputs))

    def _history(self, request: Request) -> dict[str, Any]:
        """Of the period that `since` gives as a duration, or `from` as the time of its start."""
        query, output = request.query_params, self._output(request)
        try:
            period = milliseconds(parse_duration(query.get("since", "1h")[:40]))
        except ValueError as error:
            raise ApiError(400, "invalid_query", f"since: {error}") from None
        start = whole_number(request, "from", 1) if "from" in query else None
        tenant = query.get("tenant") or None
        with self._diagnosing:
            key = period, start, output, tenant, self._backend.latest_state().spec.sequence
            held, began = self._diagnosis, time.monotonic()
            if held is None or held[0] != key or began > held[1]:
                now = round(self._backend.clock() * 1000)
                timeline = Timeline(min(start or now - period, now), now, output, tenant)
                diagnosis = diagnose(self._settings, self._backend.transport, timeline)
                found = {"diagnosis": diagnosis} | timeline.lines()
                too_long = time.monotonic() - began - _QUICK_DIAGNOSIS_SECONDS
                held = self._diagnosis = key, began + _DIAGNOSIS_REUSE * too_long, found
            return held[2]
