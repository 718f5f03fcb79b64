"""How much HTML and e-mail one record may hold.

Parsers spend their time on each part, line and tag, however small, so a limit on bytes alone
would let a record cost minutes.
"""

from collections import Counter

from streamnb.engine.records.dead_letters import UnusableError

LIMITS = {
    "texts": 1_000,
    "e-mail parts": 250,
    "lines": 130_000,  # 8 MiB of attachments have 110,000
    "characters of Subject and Content-Type": 25_000,
    # The rest count only the bodies that are read.
    "lines of text": 20_000,
    "characters": 2_097_152,
    "tags": 50_000,
}
MAX_HEADER_CHARACTERS = 2_000  # the rest of a longer header is not read
MAX_NESTED_PARTS = 20
MAX_NESTED_TAGS = 1_000


class Budget:
    """All the texts of a record share one."""

    def __init__(self) -> None:
        self._spent: Counter[str] = Counter()

    def spend(self, amount: int, unit: str) -> None:
        self._spent[unit] += amount
        if self._spent[unit] > LIMITS[unit]:
            detail = f"over {LIMITS[unit]} {unit} in one record; shorten it, or see --text-format"
            raise UnusableError("record_too_large", detail)
