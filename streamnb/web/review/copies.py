"""Finds near-copies of the messages that were just answered, for the same tenant."""

import re
from collections import deque
from typing import NamedTuple

from streamnb.engine.log.seen import Seen
from streamnb.model.normalising import nfkc

ANSWERS, SECONDS = 50, 600.0

_CHARACTERS = 400
# Two texts are near-copies if this share of their runs of three characters is common to both.
_LEAST_OVERLAP = 0.8
_DIGITS = re.compile(r"\d+")


class Answer(NamedTuple):
    number: int
    id: str
    tenant: str | None
    time: float
    trigrams: frozenset[str]


class RecentAnswers:
    def __init__(self) -> None:
        self.count = 0
        self._answers: deque[Answer] = deque(maxlen=ANSWERS)

    def add(self, message: Seen, now: float) -> None:
        self.count += 1
        self._answers.append(
            Answer(self.count, message.id, message.tenant, now, _trigrams(message.text))
        )

    def remove(self, id: str) -> None:
        self._answers = deque((each for each in self._answers if each.id != id), ANSWERS)

    def holds(self, answer: Answer, now: float) -> bool:
        return now - answer.time < SECONDS and answer in self._answers

    def original_of(self, message: Seen, after: int, now: float) -> Answer | None:
        """The latest answer that it nearly copies, of those numbered above `after`."""
        answers = [a for a in self._answers if a.number > after and now - a.time < SECONDS]
        if answers and (trigrams := _trigrams(message.text)):
            for answer in (each for each in reversed(answers) if each.tenant == message.tenant):
                common = len(trigrams & answer.trigrams)
                if common >= _LEAST_OVERLAP * (len(trigrams) + len(answer.trigrams) - common):
                    return answer
        return None


def _trigrams(text: str) -> frozenset[str]:
    """Of both ends of a long text, as a template may fill either. All numbers count as one."""
    if len(text) > 2 * _CHARACTERS:
        text = text[:_CHARACTERS] + text[-_CHARACTERS:]
    plain = " ".join(_DIGITS.sub("0", nfkc(text).casefold()).split())
    return frozenset(f" {plain} "[at : at + 3] for at in range(len(plain)))
