"""The accuracy on texts that are new. A model that meets a text again only has to remember it."""

from streamnb.cli.files.ids import Repeats, content_key


class NewTexts:
    def __init__(self) -> None:
        self.scored = self._right = 0
        self._repeats = Repeats()

    def score(self, text: str | None, is_right: bool) -> None:
        """Letter case and spacing make no text new. A row with no text repeats none."""
        words = " ".join((text or "").casefold().split())
        if not words or self._repeats.count(content_key(words, {})) == 1:
            self.scored += 1
            self._right += is_right

    @property
    def accuracy(self) -> float:
        return self._right / self.scored

    def close(self) -> None:
        self._repeats.close()
