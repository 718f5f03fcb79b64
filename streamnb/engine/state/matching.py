"""Which messages an erasure names."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import msgspec

from streamnb.engine.log.lessons import Label, Lesson
from streamnb.engine.log.seen import Entry, Erasure, ForwardedLabel, PendingLabel, Seen
from streamnb.model.normalising import nfkc

# Scripts from Thai on are mostly written without spaces, so a word of theirs has no visible ends.
_SPACED_LETTER = r"[^\W\u0e00-\u1cff\u2e80-\U0010ffff]"


class Matcher:
    """A phrase matches whatever its letter case and Unicode form. All else matches exactly."""

    def __init__(self, erasures: Sequence[Erasure]) -> None:
        self.ids = {id for erasure in erasures for id in erasure.ids}
        self._authors = {author for erasure in erasures for author in erasure.authors}
        self._tenants = {tenant for erasure in erasures for tenant in erasure.tenants}
        self._attributes = {pair for erasure in erasures for pair in erasure.attributes}
        self._phrases = [
            (phrase, None if erasure.inside_words else _as_whole_words(phrase))
            for erasure in erasures
            for phrase in map(folded, erasure.containing)
        ]

    @property
    def reads_content(self) -> bool:
        return bool(self._authors or self._tenants or self._attributes or self._phrases)

    def matches(self, entry: Label | Lesson | Seen) -> bool:
        if entry.id in self.ids or entry.author in self._authors or entry.tenant in self._tenants:
            return True
        pairs = [
            (name, item)
            for name, value in (entry.attributes or {}).items()
            for item in ([value] if isinstance(value, str) else value)
        ]
        if not self._attributes.isdisjoint(pairs):
            return True
        parts = [entry.text or "", *(value for _, value in pairs)]
        if envelope := entry.envelope:
            parts += [
                _as_text(envelope.key_for(entry.id) or b""),
                _as_text((envelope.fields or "").encode()),
            ]
        return bool(self._phrases) and self._has_phrase("\n".join(parts))

    def among(self, entries: Iterable[Entry]) -> Iterator[Label | Seen]:
        """The messages and labels that match, of some entries of the seen topic."""
        for entry in entries:
            if isinstance(entry, Seen) and self.matches(entry):
                yield entry
            elif isinstance(entry, ForwardedLabel | PendingLabel):
                # The whole record is kept for its dead letter, with the fields that nothing reads.
                record = entry.original.value if entry.original and self._phrases else None
                if self.matches(entry.label) or (record and self._has_phrase(_as_text(record))):
                    yield entry.label

    def _has_phrase(self, text: str) -> bool:
        content = folded(text)
        return any(
            phrase in content and (words is None or words.search(content))
            for phrase, words in self._phrases
        )


def _as_whole_words(phrase: str) -> re.Pattern[str]:
    """So that `c1` is not found in `c12`, nor `ann@example.com` in `mary.ann@example.com`."""
    before, after = f"(?<!{_SPACED_LETTER})", f"(?!{_SPACED_LETTER})"
    if re.search(r"[\d@]", phrase):  # a code or an address, which may go on past a dot or a dash
        before, after = f"{before}(?<!{_SPACED_LETTER}[.+-])", f"{after}(?![.+-]{_SPACED_LETTER})"
    starts, ends = (re.match(_SPACED_LETTER, edge) for edge in (phrase[:1], phrase[-1:]))
    return re.compile((before if starts else "") + re.escape(phrase) + (after if ends else ""))


def _as_text(record: bytes) -> str:
    with suppress(ValueError, RecursionError, msgspec.MsgspecError):
        record = msgspec.json.encode(msgspec.json.decode(record))  # which spells out \u escapes
    # The letter of an escape such as \n would seem to be part of the next word.
    return re.sub(r"\\[nrt]", " ", record.decode(errors="replace"))


def folded(text: str) -> str:
    return text.lower() if text.isascii() else nfkc(text).casefold()
