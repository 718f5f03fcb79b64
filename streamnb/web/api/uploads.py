"""Bounds on the size of request bodies, on the time that they take, and on their memory."""

import asyncio
from contextlib import suppress

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from streamnb.web.api.bodies import MAX_BODY_BYTES, SMALL_BODY_BYTES, body_too_large
from streamnb.web.errors import ApiError

BODY_SECONDS = 30.0
# Of the bodies of all unanswered requests. Small ones are taken even when it is used up, so that
# stalled uploads cannot stop ordinary requests.
MAX_HELD_BYTES = 8 * MAX_BODY_BYTES


class Uploads:
    """Reading a body raises `ApiError` if it passes a bound."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = _Upload(self, scope, receive, send)
        try:
            await self._app(scope, upload.receive, upload.send)
        finally:
            self.held_bytes -= upload.size
        await upload.finish()


class _Upload:
    def __init__(self, uploads: Uploads, scope: Scope, receive: Receive, send: Send) -> None:
        self._uploads, self._receive, self._send = uploads, receive, send
        self._deadline = asyncio.get_running_loop().time() + BODY_SECONDS
        headers = dict(scope["headers"])
        self._has_more = (
            b"transfer-encoding" in headers or int(headers.get(b"content-length", 0)) > 0
        )
        self._is_answer_open = False
        self.size = 0

    async def receive(self) -> Message:
        if not self._has_more:
            return await self._receive()
        try:
            message = await self._next_chunk()
        except TimeoutError:
            detail = f"the body did not arrive within {BODY_SECONDS:g} seconds; send less at a time"
            raise ApiError(408, "body_too_slow", detail) from None
        size = len(message.get("body", b""))
        self.size += size
        self._uploads.held_bytes += size
        if self.size > MAX_BODY_BYTES:
            raise body_too_large()
        if self.size > SMALL_BODY_BYTES and self._uploads.held_bytes > MAX_HELD_BYTES:
            raise ApiError(503, "too_many_uploads", "other large requests are open; send it again")
        return message

    async def send(self, message: Message) -> None:
        if self._has_more and message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"connection", b"close")]
            self._is_answer_open = True
        elif self._is_answer_open:
            message["more_body"] = True  # the client has all of it, by its Content-Length
        await self._send(message)

    async def finish(self) -> None:
        """Discard the rest of a body that was answered early, and only then end the answer.

        Many clients read nothing until they have sent everything. If the connection closed under
        them, they would report a broken pipe in place of our answer.
        """
        if self._is_answer_open:
            with suppress(TimeoutError):
                while self._has_more:
                    await self._next_chunk()
            await self._send({"type": "http.response.body"})

    async def _next_chunk(self) -> Message:
        async with asyncio.timeout_at(self._deadline):
            message = await self._receive()
        self._has_more = message.get("more_body", False)
        return message
