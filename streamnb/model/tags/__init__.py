"""Any number of tags for a message, from one table of counts that all the tags share."""

from streamnb.model.tags.model import TagAnswer, TagModel, warm_up

__all__ = ["TagAnswer", "TagModel", "warm_up"]
