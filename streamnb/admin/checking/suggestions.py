"""Settings that would read the samples better. Each is a guess, kept only if it proves to help."""

import dataclasses
import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import Any

from streamnb.admin.checking.trial import Opened, Sample, Trial, fields_of, try_settings
from streamnb.engine.records.dead_letters import UnusableError
from streamnb.engine.records.debezium.changes import change_event
from streamnb.engine.records.decoding import Decoder
from streamnb.engine.records.format import RecordFormat
from streamnb.engine.records.paths import HEADER, KEY
from streamnb.engine.records.rich_text import tree_text
from streamnb.engine.records.unpacking import SchemaReaders, Unpacker, is_framed, key_setting
from streamnb.engine.records.values import spell
from streamnb.errors import StreamnbError
from streamnb.service.schemas.opening import open_decoder, shares_topic
from streamnb.service.settings import Settings

_LOOKED_AT, _MAX_DEPTH, _MAX_PATHS = 200, 5, 500
# A word, or one character of a script that is written without spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff]|(?<!\S)[^\W\d_]{2,}+(?![\w@/-])")
_LABEL_NAME = re.compile("label|class|categor|team|queue|intent|verdict|department|spam|tag", re.I)
_ID_NAME = re.compile(r"(?i:(?:^|[._-])(?:id|uuid|key))$|Id$")
_TAG = re.compile(r"</(?:p|div|a|b|span|td|body|html)>|<br ?/?>", re.I)
_MAIL = re.compile(r"(?=[\w-]++:)(?s:.*?)^(?:from|mime-version|content-type):", re.I | re.M)

Changes = dict[str, Any]  # by the settings' own names
Columns = dict[str, list[Any]]  # each path's values


def suggest(
    settings: Settings, readers: SchemaReaders, messages: Sample, feedback: Sample, found: Trial
) -> list[str]:
    """Flags and their values, or none."""
    records = [record for record in (*messages.records, *feedback.records) if record.value]
    if not settings.schema_registry_url and any(map(is_framed, records)):
        return ["--schema-registry-url", "URL"]  # nothing else can be seen without it
    guess = _Guess(settings, readers, messages, feedback, found)
    for step in (_envelope, _plain_text, _close_names, _text, _id, _label, _text_format):
        guess.take(step)
    if guess.found.faults > found.faults or not guess.found.messages.used:
        return []
    flags = []
    for name, value in guess.changes.items():
        for each in value if isinstance(value, tuple) else [value]:
            flags += ["--" + name.replace("_", "-"), *([] if each is True else [each])]
    return flags


@dataclasses.dataclass
class _Guess:
    settings: Settings
    readers: SchemaReaders
    messages: Sample
    feedback: Sample
    found: Trial
    changes: Changes = dataclasses.field(default_factory=dict)

    def take(self, step: Callable[["_Guess"], Changes]) -> None:
        changes = {
            name: to for name, to in step(self).items() if getattr(self.settings, name) != to
        }
        if not changes:
            return
        try:
            self.settings = dataclasses.replace(self.settings, **changes)
        except StreamnbError:  # it does not go with another setting
            return
        self.changes |= changes
        if shares_topic(self.settings):
            self.feedback = self.messages
        self.found = try_settings(self.settings, self.readers, self.messages, self.feedback)

    def opened(self, as_feedback: bool) -> list[Opened]:
        sample = self.feedback if as_feedback else self.messages
        return list(fields_of(open_decoder(self.settings, self.readers), sample, as_feedback))

    def columns(self, as_feedback: bool) -> Columns:
        return _columns([fields for _, fields in self.opened(as_feedback)[-_LOOKED_AT:]])

    def lacks(self, flag: str) -> bool:
        return any(each == flag for each, _ in self.found.unmatched)

    def fails(self, *reasons: str) -> bool:
        """Whether most messages are dead-lettered for these reasons."""
        messages = self.found.messages
        counts = [each.count for reason, each in messages.dead_letters.items() if reason in reasons]
        return sum(counts) > messages.used


def _envelope(guess: _Guess) -> Changes:
    settings = guess.settings
    raw = fields_of(Decoder(RecordFormat(), guess.readers), guess.messages, as_feedback=False)
    events = [change_event(fields) or {} for _, fields in raw]
    is_debezium = 2 * sum("op" in event for event in events) > len(events)
    if not is_debezium or (settings.envelope == "none" and not guess.fails("missing_text")):
        return {}
    shared = {} if guess.feedback.records else {"feedback_topic": settings.topics.messages}
    return {"envelope": "debezium"} | shared


def _plain_text(guess: _Guess) -> Changes:
    values = [record.value for record in guess.messages.records if record.value]
    is_text = guess.fails("invalid_json") and 2 * sum(x[:1] == b"{" for x in values) < len(values)
    return {"message_format": "text"} if is_text else {}


def _close_names(guess: _Guess) -> Changes:
    """For each path that matches nothing, the one that it seems to be a slip for."""
    known = [*guess.columns(False), *guess.columns(True)] if guess.found.unmatched else []
    changes: Changes = {}
    for flag, path in guess.found.unmatched:
        nested = [each for each in known if each.endswith(f".{path}") or path.endswith(f".{each}")]
        if close := nested or difflib.get_close_matches(path, known, 1, cutoff=0.75):
            name = flag[2:].replace("-", "_")
            given = changes.get(name, getattr(guess.settings, name))
            if isinstance(given, tuple):
                changes[name] = tuple(dict.fromkeys(close[0] if x == path else x for x in given))
            else:
                changes[name] = close[0]
    return changes


def _text(guess: _Guess) -> Changes:
    if not guess.fails("missing_text", "invalid_text"):
        return {}
    words = {
        path: fmean(len(_WORD.findall(value[:2000])) for value in found)
        for path, found in guess.columns(False).items()
        if all(isinstance(value, str) for value in found)
    }
    wordiest = sorted(words, key=words.__getitem__, reverse=True)[:3]
    chosen = [path for path in wordiest if words[path] >= (1 if path == wordiest[0] else 2.5)]
    return {"text_field": tuple(path for path in words if path in chosen)} if chosen else {}


def _id(guess: _Guess) -> Changes:
    settings, found = guess.settings, guess.found
    messages = guess.opened(False)
    if not messages or found.joined:
        return {}
    keys = {key_setting(record) for record, _ in messages}
    key_format = next((x for x in ("json", "long") if keys == {f"--key-format {x}"}), "string")
    if settings.id_field == KEY and key_format != "string" and settings.envelope == "none":
        return {"key_format": key_format}
    in_messages = _id_columns(messages, key_format, guess.readers)
    in_feedback = _id_columns(guess.opened(True), key_format, guess.readers)
    # An id names one message, though a few may be sent twice.
    unique = {path: ids for path, ids in in_messages.items() if len(ids) > 0.8 * len(messages)}
    joins = {
        path: len(ids & (in_feedback.get(path) or in_feedback.get("id", set())))
        for path, ids in unique.items()
        if path not in settings.text_field and "[]" not in path
    }
    has_ids = settings.id_field in in_messages or settings.envelope != "none"
    named = [path for path in joins if _ID_NAME.search(path) or path == KEY]
    joining = [path for path in joins if joins[path]]
    choices = joining or ([] if has_ids and not guess.lacks("--id-field") else named)
    if not choices:
        return {}
    best = max(choices, key=lambda path: (joins[path], path in named, "@" not in path, -len(path)))
    return {"id_field": best} | ({"key_format": key_format} if best == KEY else {})


def _label(guess: _Guess) -> Changes:
    found = guess.found
    is_rows = guess.settings.envelope != "none" and not found.classes_by_output
    is_missing = is_rows or "missing_label" in found.feedback.dead_letters
    if not is_missing or guess.settings.record_format.others:
        return {}
    columns = guess.columns(True)
    if is_rows:
        # With the wrong label field no update counts as feedback, so the rows are read directly.
        decoder = open_decoder(guess.settings, guess.readers)
        columns = _columns(list(_rows(decoder, guess.messages))[-_LOOKED_AT:])
    taken = (guess.settings.id_field, *guess.settings.text_field)
    short = {
        path: set(spelt)
        for path, values in columns.items()
        if path not in taken and not _ID_NAME.search(path)
        if max(map(len, spelt := [spell(value) or "" for value in values])) <= 60
    }
    named = [path for path in short if _LABEL_NAME.search(path.rpartition(".")[2])]
    few = [path for path in short if 1 < len(short[path]) <= len(columns[path]) / 2]
    # A wrong guess would teach nonsense, so with several columns that could be it there is none.
    choices = named or (list(short) if len(short) == 1 else few)
    return {"label_field": (choices[0],)} if len(choices) == 1 else {}


def _text_format(guess: _Guess) -> Changes:
    texts = [example.text or "" for example in guess.found.messages.examples]
    if texts and guess.settings.text_format == "plain":
        if all(map(_MAIL.match, texts)):
            return {"text_format": "email"}
        if all(_TAG.search(text) or text.lower().startswith(("<!doc", "<html")) for text in texts):
            return {"text_format": "html"}
    return {}


def _rows(decoder: Decoder, sample: Sample) -> Iterator[dict[str, Any]]:
    for record in sample.records:
        try:
            if record.value and (selected := decoder.select(record, as_feedback=False)).is_row:
                yield selected.fields
        except UnusableError:
            continue


def _id_columns(
    opened: list[Opened], key_format: Any, readers: SchemaReaders
) -> dict[str, set[str]]:
    """The distinct values of each path, with those of the key and the headers."""
    form = RecordFormat(text_fields=(KEY, HEADER), key_format=key_format)
    unpacker, rows = Unpacker(form, readers), []
    for record, fields in opened:
        rows.append(dict(fields))
        unpacker.add_metadata(rows[-1], record)
    return {path: {spell(x) or "" for x in values} for path, values in _columns(rows).items()}


def _columns(rows: list[dict[str, Any]]) -> Columns:
    columns: Columns = defaultdict(list)

    def add(path: str, value: Any, depth: int) -> None:
        if path and isinstance(value, dict):
            value = tree_text(value) or value
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            for name, inner in value.items():
                add(f"{path}.{name}" if path else name, inner, depth + 1)
        elif isinstance(value, list) and depth < _MAX_DEPTH:
            for inner in value[:5]:
                add(f"{path}[]" if isinstance(inner, dict) else path, inner, depth + 1)
        elif spell(value) is not None and (path in columns or len(columns) < _MAX_PATHS):
            columns[path].append(value)

    for row in rows:
        add("", row, 0)
    return dict(columns)
