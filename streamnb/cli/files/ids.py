"""Ids for rows that have none.

A derived id is a stored format: it stays in users' lessons for good, and a file that is trained
again must meet its own ids there. Nothing about how it is made may change.
"""

import hashlib
import re
import sqlite3
import unicodedata
from collections.abc import Mapping
from itertools import groupby

from streamnb.model.normalising import MAY_BE_MARK

_LONG_RUN = re.compile(f"{MAY_BE_MARK}{{64,}}")


def content_key(
    text: str | None,
    attributes: Mapping[str, str | list[str]],
    vector: bytes | None = None,
    tenant: str | None = None,
) -> str:
    """The same however the file was saved: line ends, accents' form, outer space, column order."""
    digest = hashlib.sha256()
    parts = [text or ""]
    for name, values in sorted(attributes.items()):
        for value in [values] if isinstance(values, str) else values:
            parts += name, value
    if vector and not text and not attributes:
        parts.append(vector.hex())
    if tenant:  # tenants share one space of ids, and two may have the same text
        parts += "", tenant
    for part in parts:
        plain = _nfc(part).replace("\r\n", "\n").replace("\r", "\n")
        data = plain.strip().encode()
        digest.update(b"%d:%b" % (len(data), data))
    return f"row-{digest.hexdigest()[:32]}"


def _nfc(text: str) -> str:
    """Python takes quadratic time to order a long run of marks, so such a run is sorted first."""

    def ordered(run: re.Match[str]) -> str:
        apart = "".join([unicodedata.normalize("NFD", character) for character in run[0]])
        groups = groupby(apart, lambda character: unicodedata.combining(character) > 0)
        return "".join(["".join(sorted(group, key=unicodedata.combining)) for _, group in groups])

    return text if text.isascii() else unicodedata.normalize("NFC", _LONG_RUN.sub(ordered, text))


class Repeats:
    """Counts keys in a temporary file, so that memory does not grow with the input."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE seen (key TEXT PRIMARY KEY, times INT) WITHOUT ROWID")

    def count(self, key: str) -> int:
        """How many times the key has come, this time included."""
        if self._db.execute("INSERT OR IGNORE INTO seen VALUES (?, 1)", (key,)).rowcount:
            return 1
        self._db.execute("UPDATE seen SET times = times + 1 WHERE key = ?", (key,))
        return int(self._db.execute("SELECT times FROM seen WHERE key = ?", (key,)).fetchone()[0])

    def close(self) -> None:
        self._db.close()
