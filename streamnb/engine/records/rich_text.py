"""The text of a document that an editor stores as a tree of JSON nodes.

Jira, ProseMirror, Slate, Lexical, Contentful, Quill, Draft.js, Editor.js and Slack differ mainly
in what they call a node's children and its text, so one walk reads them all.
"""

from collections.abc import Iterator
from typing import Any

_KINDS = ("type", "_type", "nodeType")
_CHILDREN = ("content", "children", "elements", "ops", "blocks", "root", "text")
_TEXTS = ("plain_text", "text", "insert", "value")
_INLINE = ("link", "autolink", "hyperlink", "a")


def tree_text(tree: dict[str, Any]) -> str | None:
    """A line for each paragraph. None if the object is some other thing."""
    is_tree = any(type(tree.get(name)) in (list, dict) for name in _CHILDREN)
    is_leaf = _first(tree, _KINDS, str) and _first(tree, _TEXTS, str) is not None
    if not (is_tree or is_leaf):
        return None
    try:
        return "\n".join(filter(None, map(str.strip, "".join(_pieces(tree)).split("\n"))))
    except LookupError:
        return None


def _pieces(node: Any) -> Iterator[str]:
    """Runs of text are not parted, because a change of style may come in the middle of a word."""
    if type(node) is not dict:
        raise LookupError
    kind, text = _first(node, _KINDS, str), _first(node, _TEXTS, str)
    children = _first(node, _CHILDREN, list | dict)
    if text is not None:
        # Only in Draft.js is a node with text a whole paragraph.
        yield f"{text}\n" if "inlineStyleRanges" in node else text
    elif children is not None:
        edge = "" if kind in _INLINE else "\n"
        yield edge
        for child in children if type(children) is list else [children]:
            yield from _pieces(child)
        yield edge
    elif kind or "insert" in node:
        # A line break or a picture has no text. That of a mention in Jira is among its `attrs`,
        # and that of a paragraph in Editor.js among its `data`.
        inner = _first(_first(node, ("attrs", "data"), dict) or {}, ("text",), str) or "\n"
        yield inner if "attrs" in node else f"{inner}\n"
    else:
        raise LookupError


def _first(node: dict[str, Any], names: tuple[str, ...], kind: Any) -> Any:
    return next((node[name] for name in names if isinstance(node.get(name), kind)), None)
