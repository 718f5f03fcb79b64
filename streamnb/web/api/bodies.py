"""Request bodies in, and JSON out. The stated limits are here."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from streamnb.engine.records.values import MAX_VALUE_BYTES, mend_json
from streamnb.web.errors import ApiError

MAX_BODY_BYTES = MAX_VALUE_BYTES
MAX_ITEMS = 1_000
# Work on a larger body leaves the event loop, so that other requests do not wait for it.
SMALL_BODY_BYTES = 64 * 1024

T = TypeVar("T")

_split = msgspec.json.Decoder(list[msgspec.Raw]).decode
_encode = msgspec.json.Encoder().encode


class _AnyObject(msgspec.Struct, gc=False):
    pass


_count_objects = msgspec.json.Decoder(list[_AnyObject]).decode


class Accepted(msgspec.Struct):
    """Kafka has this many labels."""

    accepted: int


class Error(msgspec.Struct, omit_defaults=True):
    error: str
    detail: str
    index: Annotated[int | None, msgspec.Meta(description="Of the item at fault.")] = None


class Items(NamedTuple):
    values: list[bytes]
    is_list: bool


async def read_body(request: Request) -> bytes:
    """It may raise `ApiError`: see `Uploads`."""
    # Not `request.body()`, which keeps each chunk as an object, and a chunk may be one byte.
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
    return bytes(body)


async def read_as(request: Request, kind: type[T]) -> T:
    with json_errors():
        return msgspec.json.decode(await read_body(request), type=kind)


def whole_number(request: Request, name: str, default: int) -> int:
    given = request.query_params.get(name, str(default))
    if not (given.isascii() and given.isdigit() and len(given) < 20 and int(given) > 0):
        raise ApiError(400, "invalid_query", f"{name} must be a whole number above zero")
    return int(given)


def body_too_large() -> ApiError:
    return ApiError(413, "body_too_large", f"the body is over {MAX_BODY_BYTES} bytes; split it")


def items_of(body: bytes) -> Items:
    """One record's JSON, or each of a list's. The engine's decoder checks them."""
    body = body.removeprefix(codecs.BOM_UTF8).lstrip()
    if not body:
        raise ApiError(400, "invalid_json", "the body is empty; send a JSON object, or a list")
    if not body.startswith(b"["):
        return Items([body], False)
    with json_errors():
        try:
            if len(body) > SMALL_BODY_BYTES:  # millions of tiny items must not each get a buffer
                _check_length(len(_count_objects(body)))
            values = [bytes(item) for item in _split(body)]
        except msgspec.ValidationError as error:
            raise ApiError(422, "not_an_object", str(error)) from None
        except msgspec.DecodeError:
            if (mended := mend_json(body)) == body:
                raise
            return items_of(mended)
    _check_length(len(values))
    return Items(values, True)


@contextmanager
def json_errors() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise ApiError(400, "too_deep", "the JSON is nested too deeply") from None
    except UnicodeDecodeError:
        raise ApiError(400, "invalid_utf8", "the body is not UTF-8") from None
    except msgspec.DecodeError as error:
        raise ApiError(400, "invalid_json", str(error)[:200]) from None


def as_json(content: object, status: int = 200) -> Response:
    return Response(_encode(content), status, media_type="application/json")


def error_response(error: ApiError) -> Response:
    response = as_json(Error(error.reason, error.detail, error.index), error.status)
    if error.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif error.status == 503:
        response.headers["Retry-After"] = "2"
    return response


def _check_length(items: int) -> None:
    if items > MAX_ITEMS:
        detail = f"the list has {items} items, and the limit is {MAX_ITEMS}; split it"
        raise ApiError(413, "list_too_long", detail)
