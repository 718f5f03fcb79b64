"""The API's description, for /openapi.json. The page's own routes are not part of it.

msgspec writes every schema from a type. The engine reads records by path and so has no type for
them: theirs are here, and a test holds them to what the routes accept.
"""

from importlib.metadata import version
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, json

from streamnb.engine.predicting import prediction
from streamnb.engine.quality.diagnosis import Diagnosis
from streamnb.engine.records.values import MAX_ID_CHARACTERS, MAX_LABEL_CHARACTERS, MAX_TAGS
from streamnb.web.api.bodies import MAX_BODY_BYTES, MAX_ITEMS, Accepted, Error

_ERRORS = {
    400: "The JSON or the query is malformed.",
    401: "The token is missing or wrong.",
    403: "The request comes from another site, or lacks the labeller's header.",
    413: f"A body over {MAX_BODY_BYTES} bytes, a list over {MAX_ITEMS}, or too long a text.",
    503: "Kafka does not answer, the model is not loaded, or it is busy. Send the request again.",
}
_BODY_ERRORS = {
    408: "The body came too slowly.",
    410: "The id was erased.",
    422: "A record cannot be used. Nothing of its list is stored.",
}

_Id = Annotated[str, Meta(max_length=MAX_ID_CHARACTERS)] | float | bool | None
_Name = Annotated[str, Meta(max_length=MAX_LABEL_CHARACTERS)] | float | bool | None
_Label = _Name | Annotated[list[_Name], Meta(max_length=1)]
_Value = str | float | bool | None
_Features = dict[str, _Value | list[_Value]] | None
_Outputs = dict[str, _Name | Annotated[list[_Name], Meta(max_length=MAX_TAGS)]] | None
_Count = Annotated[int, Meta(ge=1, le=MAX_ITEMS)]


class _Record(Struct, kw_only=True):
    id: _Id = None
    text: str | list[str | None] | None = None
    features: _Features = None
    source: _Name = None
    author: Annotated[_Id, Meta(description="Read if --author-field is set.")] = None
    vector: Annotated[
        list[float] | str | None, Meta(description="Read if --vector-field is set.")
    ] = None
    tenant: Annotated[_Name, Meta(description="Read if --tenant-field is set.")] = None
    label: _Label = None
    outputs: Annotated[_Outputs, Meta(description="A class or a list of tags, by output.")] = None


class Message(_Record):
    """The paths of --copy-field are read from it too."""


class Feedback(_Record):
    """It needs `label` or `outputs`. Null takes a label back; absent outputs stay as they are."""


class Prediction(prediction.Prediction):
    id: str | None  # type: ignore[assignment]  # a message that comes over HTTP may have none


_Marks = Annotated[list[tuple[int, int]], Meta(description="The deciding words, in code points.")]


class TeacherAnswer(Struct):
    label: Annotated[str | list[str] | None, Meta(description="Null if it found no class to fit.")]
    source: str


class Question(prediction.OutputPrediction, kw_only=True):
    """An output that waits for a person."""

    output: Annotated[str, Meta(description="Empty for the first.")]
    marks: _Marks
    teacher: TeacherAnswer | None = None


class ReviewItem(Prediction, kw_only=True):
    text: str
    time: Annotated[int, Meta(description="Milliseconds since the epoch.")]
    marks: _Marks
    questions: list[Question]
    features: _Features = None


class _Route(NamedTuple):
    summary: str
    answer: Any
    status: int = 200
    body: Any = None
    query: tuple[tuple[str, Any, object], ...] = ()  # each one's name, type and default


def _one_or_list(kind: Any) -> Any:
    return kind | Annotated[list[kind], Meta(max_length=MAX_ITEMS)]


_ROUTES = {
    "/v1/predict": _Route(
        "Classify messages. One with an id can be labelled; one without leaves no trace.",
        _one_or_list(Prediction),
        body=_one_or_list(Message),
    ),
    "/v1/feedback": _Route(
        "Give, correct or take back labels.", Accepted, 202, _one_or_list(Feedback)
    ),
    "/v1/review": _Route(
        "The unlabelled messages that are most worth a person's time.",
        list[ReviewItem],
        query=(("limit", _Count, 20), ("tenant", str, None)),
    ),
    "/v1/model": _Route(
        "What the model has learnt, as `streamnb inspect --json` gives it.",
        dict[str, Any],
        query=(("words", _Count, 8), ("output", str, None)),
    ),
    "/v1/diagnosis": _Route(
        "What changed, as `streamnb diagnose --json` gives it.",
        Diagnosis,
        query=(
            ("since", Annotated[str, Meta(examples=["10m", "7d"])], "1h"),
            ("output", str, None),
            ("tenant", str, None),
        ),
    ),
}


def openapi() -> dict[str, Any]:
    components: dict[str, Any] = {}

    def schema(kind: Any) -> dict[str, Any]:
        [found], named = json.schema_components([kind], ref_template="#/components/schemas/{name}")
        components.update(named)
        return found

    def content(kind: Any, **others: object) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema(kind)}}, **others}

    paths = {}
    for path, route in _ROUTES.items():
        errors = _ERRORS | (_BODY_ERRORS if route.body else {})
        answers = {str(route.status): content(route.answer, description=route.summary)}
        answers |= {str(status): content(Error, description=why) for status, why in errors.items()}
        operation: dict[str, Any] = {"summary": route.summary, "responses": answers}
        if route.body:
            operation["requestBody"] = content(route.body, required=True)
        for name, kind, default in route.query:
            described = schema(kind) | ({} if default is None else {"default": default})
            parameter = {"name": name, "in": "query", "schema": described}
            operation.setdefault("parameters", []).append(parameter)
        paths[path] = {"post" if route.body else "get": operation}
    schemes = {"token": {"type": "http", "scheme": "bearer"}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamnb", "version": version("streamnb")},
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {"securitySchemes": schemes, "schemas": components},
    }
