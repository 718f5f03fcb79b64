"""Streaming naive Bayes on Kafka. The names in `__all__` are the whole public Python API."""

from typing import TYPE_CHECKING, Any

from streamnb.errors import StreamnbError
from streamnb.migrations.pickles import register_old_modules

if TYPE_CHECKING:
    from streamnb.admin.backups.loading import load
    from streamnb.model.classifiers import AdaptiveNB, TextbookNB
    from streamnb.model.tags_classifier import TagsNB

__all__ = ["AdaptiveNB", "StreamnbError", "TagsNB", "TextbookNB", "load"]

register_old_modules()


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line starts without numba.
    if name not in __all__:
        raise AttributeError(f"module 'streamnb' has no attribute {name!r}")
    if name == "load":
        from streamnb.admin.backups.loading import load

        return load
    if name == "TagsNB":
        from streamnb.model.tags_classifier import TagsNB

        return TagsNB
    from streamnb.model import classifiers

    return getattr(classifiers, name)
