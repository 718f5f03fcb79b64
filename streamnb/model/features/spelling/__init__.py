"""One spelling for each word, in every script and on every release of Python."""

from streamnb.model.features.spelling.characters import major_categories
from streamnb.model.features.spelling.folding import fold

__all__ = ["fold", "major_categories"]
