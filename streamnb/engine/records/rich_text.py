"""The text of a document that an editor stores as a tree of JSON nodes.

Jira, ProseMirror, Slate, Lexical, Contentful, Quill, Draft.js, Editor.js and Slack differ mainly
in what they call a node's children and its text, so one walk reads them all.
"""

from typing import Any

# The largest --max-text-bytes. A longer text will be refused, so its lines are not tidied.
MAX_CHARACTERS = 2_097_152

_KINDS = ("type", "_type", "nodeType")
_CHILDREN = ("content", "children", "elements", "ops", "blocks", "root", "text")
_TEXTS = ("plain_text", "text", "insert", "value")
_INLINE = ("link", "autolink", "hyperlink", "a")


def tree_text(tree: dict[str, Any]) -> str | None:
    """A line for each paragraph. None if the object is some other thing."""
    is_tree = _first(tree, _CHILDREN, (list, dict)) is not None
    if not (is_tree or (_first(tree, _KINDS, str) and _first(tree, _TEXTS, str) is not None)):
        return None
    pieces: list[str] = []
    try:
        _collect(tree, pieces)
    except LookupError:
        return None
    if len(text := "".join(pieces)) > MAX_CHARACTERS:
        return text
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def _collect(node: Any, pieces: list[str]) -> None:
    """Runs of text are not parted, because a change of style may come in the middle of a word."""
    if type(node) is not dict:
        raise LookupError
    if (text := _first(node, _TEXTS, str)) is not None:
        # Only in Draft.js is a node with text a whole paragraph.
        pieces.append(f"{text}\n" if "inlineStyleRanges" in node else text)
    elif (children := _first(node, _CHILDREN, (list, dict))) is not None:
        edge = "" if _first(node, _KINDS, str) in _INLINE else "\n"
        pieces.append(edge)
        for child in children if type(children) is list else [children]:
            _collect(child, pieces)
        pieces.append(edge)
    elif _first(node, _KINDS, str) or "insert" in node:
        # A line break or a picture has no text. That of a mention in Jira is among its `attrs`,
        # and that of a paragraph in Editor.js among its `data`.
        inner = _first(_first(node, ("attrs", "data"), dict) or {}, ("text",), str) or "\n"
        pieces.append(inner if "attrs" in node else f"{inner}\n")
    else:
        raise LookupError


def _first(node: dict[str, Any], names: tuple[str, ...], kind: Any) -> Any:
    for name in names:
        if name in node and isinstance(node[name], kind):
            return node[name]
    return None
