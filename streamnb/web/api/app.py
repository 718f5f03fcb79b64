"""Every route, in one table."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from streamnb.errors import StreamnbError, TransientError
from streamnb.web.api.bodies import as_json, error_response, read_as
from streamnb.web.api.guard import Guard
from streamnb.web.api.labels import LabelRoutes
from streamnb.web.api.metrics import HttpMetrics, OpenPages
from streamnb.web.api.openapi import openapi
from streamnb.web.api.records import RecordRoutes
from streamnb.web.api.review import PageName, ReviewRoutes
from streamnb.web.api.uploads import Uploads
from streamnb.web.api.views import ViewRoutes
from streamnb.web.errors import ApiError
from streamnb.web.live.backend import Backend

_PAGE = Path(__file__).parents[1] / "page"
_EXPECTED_ERRORS = ApiError, StreamnbError, HTTPException, ClientDisconnect


class _Visit(msgspec.Struct):
    page: PageName
    closing: bool = False
    reviewing: bool = False
    tenant: str | None = None
    ids: Annotated[list[str], msgspec.Meta(max_length=100)] = []  # of the messages on the page


def build_app(backend: Backend, is_loopback: bool) -> ASGIApp:
    records, views, pages = RecordRoutes(backend), ViewRoutes(backend), OpenPages()
    review, metrics = ReviewRoutes(backend, records), _metrics(backend, pages)
    labels = LabelRoutes(backend, records)

    def news(visit: _Visit) -> dict[str, Any]:
        if (serving := backend.model.serving) is None or not backend.is_ready:
            return {"ready": False}
        if visit.reviewing:
            backend.holds.renew(visit.page)
        else:
            backend.holds.claim(visit.page, None)
        return views.status(serving.state) | {
            "ready": True,
            "waiting": backend.waiting(visit.tenant),
            "messages": review.news(visit.page, visit.ids, serving.state),
        }

    async def status(request: Request) -> Response:
        """What the page polls for."""
        visit, labeller = await read_as(request, _Visit), records.labeller(request)
        pages.note(visit.page, is_closing=visit.closing)
        service = {"name": backend.settings.name, "kafka_up": backend.is_kafka_up}
        return as_json(await run_in_threadpool(news, visit) | service | {"labeller": labeller})

    async def healthy(_: Request) -> Response:
        return PlainTextResponse("200 OK\n")

    async def ready(request: Request) -> Response:
        if backend.is_ready:
            return await healthy(request)
        return PlainTextResponse("503 Service Unavailable\n", 503)

    def scrape(_: Request) -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    api = [
        Route("/v1/predict", records.predict, methods=["POST"]),
        Route("/v1/feedback", records.feedback, methods=["POST"]),
        Route("/v1/explain", records.explain, methods=["POST"]),
        Route("/v1/review", review.review, methods=["GET", "POST"]),
        Route("/v1/answer", review.answer, methods=["POST"]),
        Route("/v1/labels", labels.search, methods=["POST"]),
        Route("/v1/relabel", labels.relabel, methods=["POST"]),
        Route("/v1/model", views.model),
        Route("/v1/diagnosis", views.diagnosis),
        Route("/v1/overview", views.overview),
        Route("/v1/history", views.history),
        Route("/v1/status", status, methods=["POST"]),
    ]
    others = [
        Route("/", lambda _: FileResponse(_PAGE / "index.html")),
        Mount("/page", StaticFiles(directory=_PAGE)),
        Route("/openapi.json", lambda _: as_json(openapi())),
        Route("/healthz", healthy),
        Route("/readyz", ready),
        Route("/metrics", scrape),
    ]
    handlers = dict.fromkeys(_EXPECTED_ERRORS, _answer_error)
    app = Starlette(routes=[*api, *others], exception_handlers=handlers)
    app.router.redirect_slashes = False
    guarded = Uploads(Guard(app, backend.settings, is_loopback))
    return metrics.measuring(guarded, [route.path for route in api])


async def _answer_error(_: Request, error: Exception) -> Response:
    if isinstance(error, ApiError):
        return error_response(error)
    if isinstance(error, StreamnbError):
        reason = "kafka_unavailable" if isinstance(error, TransientError) else "kafka_refused"
        return error_response(ApiError(503, reason, str(error)))
    if isinstance(error, HTTPException):
        reason = error.detail.lower().replace(" ", "_")
        response = error_response(ApiError(error.status_code, reason, "see /openapi.json"))
        response.headers.update(error.headers or {})
        return response
    return error_response(ApiError(400, "incomplete_body", "the client went away"))


def _metrics(backend: Backend, pages: OpenPages) -> HttpMetrics:
    def version() -> int:
        return serving.state.version if (serving := backend.model.serving) else 0

    metrics = HttpMetrics(backend.settings.name)
    metrics.gauge("model_version", "The version of the model that answers.", version)
    metrics.gauge("kafka_up", "1 while Kafka answers.", lambda: backend.is_kafka_up)
    metrics.gauge("review_messages", "Messages that wait for a label.", backend.waiting)
    metrics.gauge("open_pages", "Browser tabs that have the page open.", pages.count)
    return metrics
