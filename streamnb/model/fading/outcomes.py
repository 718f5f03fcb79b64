"""What the drift detector keeps of each label."""

import msgspec

RIGHT, WRONG, MENDED = range(3)


class Outcome(msgspec.Struct, array_like=True, frozen=True, gc=False):
    truth: str
    uncertain: bool
    confidence: float  # in per cent
    result: int  # RIGHT, WRONG or MENDED
