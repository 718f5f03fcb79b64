"""The dead letter of a label that cannot be learnt."""

import msgspec

from streamnb.engine.log.lessons import Label
from streamnb.engine.output import Output, SizeLimits
from streamnb.engine.records.dead_letters import Original, Reason
from streamnb.wire import Record

ERASED = "this id was erased, and is never learnt again"
OTHER_TENANT = "another tenant holds this id; give each message an id that no other tenant uses"

# The record that a label came in. A label from `train` or over HTTP has none.
Carrier = Record | Original | None


def original_of(label: Label, carrier: Carrier, limits: SizeLimits) -> Original:
    if isinstance(carrier, Original):
        return carrier
    if carrier is None:
        fields = {"id": label.id, "text": label.text, "features": label.attributes}
        more = {name: x for name in ("outputs", "tenant") if (x := getattr(label, name))}
        value = msgspec.json.encode(fields | {"label": label.label} | more)
        carrier = Record(label.origin, label.partition, label.offset, -1, None, value)
    return Original.of(carrier, limits.stored_original)


def refuse(label: Label, original: Original, reason: Reason, detail: str, output: Output) -> None:
    if reason == "erased":
        original = Original(original.topic, original.partition, original.offset, None, b"")
    output.reject(original, reason, detail)
    if label.origin == "feedback":
        output.feedback["expired" if reason == "feedback_expired" else "refused"] += 1
