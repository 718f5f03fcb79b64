"""fastText's training lines: `__label__spam Win a prize now`."""

import re
from collections.abc import Iterable, Iterator

from streamnb.cli.files.formats.lines import Line
from streamnb.cli.files.layout import FileError, Item, listing

# A separator inside the first word means a table whose labels happen to have the prefix.
LOOKS_LIKE_FASTTEXT = re.compile(r"\s*__label__[^\s,;|]+,?\s")

# fastText's own sample sets have a comma between the label and the text.
_LABEL = re.compile(r"(?<!\S)__label__(\S+?)(?: ?,)?(?:\s|$)")


def fasttext_items(lines: Iterable[Line], tags_field: str | None = None) -> Iterator[Item]:
    """With `tags_field`, a line's labels are its tags."""
    for number, line in lines:
        if line.isspace() or not line:
            continue
        labels = list(dict.fromkeys(_LABEL.findall(line)))
        if len(labels) > 1 and not tags_field:
            raise FileError(
                f"has {len(labels)} labels ({listing(labels)}), and a message has one class; keep"
                " one label on each line, or read them as tags with --tags-field tags",
                number,
            )
        yield Item(number, {"text": _LABEL.sub("", line).strip(), tags_field or "label": labels})
