"""What the drift detector keeps of each label."""

from typing import NamedTuple

RIGHT, WRONG, MENDED = range(3)


class Outcome(NamedTuple):
    truth: str
    uncertain: bool
    confidence: float  # in per cent
    result: int  # RIGHT, WRONG or MENDED
