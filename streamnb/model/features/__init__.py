"""A message as a model reads it. It is made once, and can be handed to any number of models."""

from collections.abc import Mapping

import msgspec

from streamnb.model.features.attributes import fold_attributes
from streamnb.model.features.spelling import fold

# Numbers are spelled as strings.
Attributes = Mapping[str, str | list[str]] | None


class Features(msgspec.Struct, frozen=True, gc=False):
    data: bytes  # the folded attributes and text, laid out as tokens.py describes
    disguised: bool  # whether a word of the text was written so as to evade a filter
    vector: bytes | None  # an embedding, as `vectors.quantise` makes it
    tenant: str | None = None  # whose message it is


def extract(
    text: str, attributes: Attributes = None, vector: bytes | None = None, tenant: str | None = None
) -> Features:
    data, disguised = fold(text)
    if attributes:
        data = b"".join([b"%b\xfe%b\xff" % pair for pair in fold_attributes(attributes)]) + data
    return Features(data, disguised, vector, tenant)
