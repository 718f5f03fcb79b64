"""What some settings make of a sample of each input."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from streamnb.engine.log.lessons import FIRST, Answer, Attributes, Label, names_in
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.decoding import Decoder, Message, Skip
from streamnb.engine.records.labels import class_key, trimmed
from streamnb.engine.records.paths import KEY, FieldPath
from streamnb.engine.records.unpacking import SchemaReaders, key_setting
from streamnb.engine.records.watch import FEEDBACK_FLAGS, matches
from streamnb.service.io.fitness import Finding
from streamnb.service.schemas.opening import open_decoder, shares_topic
from streamnb.service.settings import Settings
from streamnb.wire import Record

_EXAMPLES, _SHOWN_CHARACTERS = 3, 200

Opened = tuple[Record, dict[str, Any]]


class Sample(NamedTuple):
    topic: str
    records: list[Record]
    is_whole: bool  # the topic holds no others


class Shown(msgspec.Struct, omit_defaults=True):
    id: str
    label: str | None
    text: str | None
    features: Attributes
    tenant: str | None = None
    outputs: dict[str, Answer | None] | None = None


class Unusable(msgspec.Struct):
    count: int
    detail: str  # of the latest
    where: str


class Input(msgspec.Struct):
    topic: str
    records: int = 0
    used: int = 0
    skipped: int = 0
    dead_letters: dict[str, Unusable] = {}
    examples: list[Shown] = []

    @property
    def unusable(self) -> int:
        return sum(each.count for each in self.dead_letters.values())


class Trial(msgspec.Struct):
    messages: Input
    feedback: Input
    unmatched: list[tuple[str, str]]  # flags and their paths
    joined: int  # labels whose message is in the sample
    with_own_text: int  # the others that need no message
    classes_by_output: dict[str, list[str]]  # or its tags; only of outputs that have any
    findings: list[Finding]

    @property
    def classes(self) -> list[str]:
        return self.classes_by_output.get(FIRST, [])

    @property
    def faults(self) -> tuple[int, ...]:
        """Lower is better, for comparing two sets of settings on the same samples."""
        fatal = sum(finding.is_fatal for finding in self.findings)
        unusable = self.messages.unusable + self.feedback.unusable
        return fatal, unusable, len(self.findings), -self.joined


def try_settings(
    settings: Settings, readers: SchemaReaders, messages: Sample, feedback: Sample
) -> Trial:
    decoder = open_decoder(settings, readers)
    of_messages, read_messages = _read(decoder, messages, as_feedback=False)
    of_feedback, labels = _read(decoder, feedback, as_feedback=True)
    ids = {message.id for message in read_messages}
    alone = [label for label in labels if label.id not in ids]
    spellings: dict[str, dict[str, str]] = {}
    for each in (*read_messages, *labels):
        for output, name in _names(each):
            key = class_key(name, settings.fold_label_case)
            spellings.setdefault(output, {}).setdefault(key, name)
    found = Trial(
        of_messages,
        of_feedback,
        _unmatched(settings, decoder, messages, feedback),
        len(labels) - len(alone),
        sum(label.text is not None for label in alone),
        {output: sorted(map(trimmed, names.values())) for output, names in spellings.items()},
        [],
    )
    found.findings = [
        *_input_findings(settings, found),
        *_label_findings(settings, found, messages),
    ]
    return found


def _names(item: Message | Label) -> Iterator[tuple[str, str]]:
    """Each class and tag that it gives, after its output."""
    for output, answer in ({FIRST: item.label} | (item.outputs or {})).items():
        yield from ((output, name) for name in names_in(answer))


def fields_of(decoder: Decoder, sample: Sample, as_feedback: bool) -> Iterator[Opened]:
    """The records that an input takes, each with the fields at which its paths start."""
    for record in sample.records:
        try:
            if record.value is not None:
                selected = decoder.select(record, as_feedback=as_feedback)
                if selected.is_feedback if as_feedback else selected.is_message:
                    yield record, selected.fields
        except UnusableError:
            continue


def _is_empty(label: Label) -> bool:
    return all(answer is None for answer in label.answers.values())


def _read(
    decoder: Decoder, sample: Sample, as_feedback: bool
) -> tuple[Input, list[Message | Label]]:
    summary, now = Input(sample.topic, len(sample.records)), round(time.time() * 1000)
    read = decoder.feedback if as_feedback else decoder.message
    used: list[Message | Label] = []
    for record in sample.records:
        try:
            item = Skip.FILTERED if record.value is None else read(record, now)
        except UnusableError as error:
            earlier = summary.dead_letters.get(error.reason)
            where = f"partition {record.partition}, offset {record.offset}"
            count = earlier.count + 1 if earlier else 1
            summary.dead_letters[error.reason] = Unusable(count, error.detail, where)
            continue
        # An update that leaves a row with no label teaches nothing, unless it had one.
        if isinstance(item, Skip) or (type(item) is Label and item.from_row and _is_empty(item)):
            summary.skipped += 1
        else:
            used.append(item)
    summary.used = len(used)
    summary.examples = [
        Shown(
            item.id,
            ", ".join(names_in(item.label)) or None,
            item.text and item.text[:_SHOWN_CHARACTERS],
            item.attributes,
            item.tenant,
            item.outputs,
        )
        for item in used[-_EXAMPLES:]
    ]
    return summary, used


def _unmatched(
    settings: Settings, decoder: Decoder, messages: Sample, feedback: Sample
) -> list[tuple[str, str]]:
    in_messages = list(fields_of(decoder, messages, as_feedback=False))
    in_feedback = list(fields_of(decoder, feedback, as_feedback=True))
    unmatched = []
    for flag, text in settings.record_format.named_paths:
        is_of_label = flag in FEEDBACK_FLAGS
        looked_in = in_messages + in_feedback if is_of_label else in_messages
        path = FieldPath(text)
        if looked_in and not any(
            record.key if text == KEY else matches(path, fields) for record, fields in looked_in
        ):
            unmatched.append((flag, text))
    return unmatched


def _input_findings(settings: Settings, found: Trial) -> Iterator[Finding]:
    for each in (found.messages, found.feedback):
        for reason, unusable in each.dead_letters.items():
            yield Finding(
                each.unusable > each.used,
                f"{unusable.count:,} of the last {each.records:,} records of {each.topic} would be"
                f" dead-lettered as {reason}: {unusable.detail} ({unusable.where})",
            )
    messages, feedback = found.messages, found.feedback
    selectors = ["--message-filter"] if settings.message_filter else []
    selectors += ["--envelope"] if settings.envelope != "none" else []
    if messages.skipped and not (messages.used or messages.unusable) and selectors:
        # The latest events of a table may all be updates.
        is_fatal = bool(settings.message_filter) or not feedback.used
        remedy = f"check {' and '.join(selectors)}{_quoting_hint(settings.message_filter)}"
        yield Finding(is_fatal, f"no record of {messages.topic} is taken as a message; {remedy}")
    if settings.feedback_filter and feedback.skipped and not (feedback.used or feedback.unusable):
        remedy = f"check --feedback-filter{_quoting_hint(settings.feedback_filter)}"
        yield Finding(False, f"no record of {feedback.topic} is taken as feedback; {remedy}")
    if settings.envelope != "none" and not shares_topic(settings) and not feedback.records:
        yield Finding(
            False,
            f"a row's changed label teaches nothing unless {messages.topic} is the feedback topic"
            " too; set --feedback-topic",
        )
    for flag, text in found.unmatched:
        error = FieldPath(text).syntax_error
        cause = f" (it is not JMESPath: {error})" if error else ""
        yield Finding(False, f"{flag} {text} matches nothing{cause}")


def _quoting_hint(expression: str | None) -> str:
    has_double_quotes = '"' in (expression or "")
    return ", where double quotes name a field and text goes in single ones" * has_double_quotes


def _label_findings(settings: Settings, found: Trial, messages: Sample) -> Iterator[Finding]:
    odd_keys = [key_setting(record) for record in messages.records if settings.id_field == KEY]
    needed = (
        odd_keys[-1] if odd_keys and all(odd_keys) and settings.key_format == "string" else None
    )
    if needed and settings.schema_registry_url and "registry" in needed:
        needed = None
    if needed and settings.envelope == "none":
        yield Finding(False, f"the id is a key that is not a plain string; set {needed}")
    waiting = found.feedback.used - found.joined - found.with_own_text
    if waiting and found.messages.used and not found.joined:
        by_position = f"{messages.topic}-"  # how a message with no id is named
        has_no_ids = needed or any(flag == "--id-field" for flag, _ in found.unmatched)
        has_no_ids = has_no_ids or (
            all(each.id.startswith(by_position) for each in found.messages.examples)
            and not any(each.id.startswith(by_position) for each in found.feedback.examples)
        )
        # Otherwise their messages may be older than the sample.
        is_certain = bool(has_no_ids or messages.is_whole)
        yield Finding(
            is_certain,
            f"no label finds its message among the last {found.messages.used:,}: a label has the id"
            f" {found.feedback.examples[-1].id!r}, and a message "
            f"{found.messages.examples[-1].id!r}; check --id-field",
        )
    for output, classes in found.classes_by_output.items():
        listed, fold = settings.classes_by_output.get(output, ()), settings.fold_label_case
        allowed = {class_key(name, fold) for name in listed}
        refused = [name for name in classes if class_key(name, fold) not in allowed]
        if allowed and refused:
            which = f"{refused[0]!r} for {output}" if output else repr(refused[0])
            yield Finding(
                refused == classes,
                f"labels such as {which} are not among --classes, and would be dead-lettered"
                " unless that class was renamed; add them",
            )
