"""Which partition a record goes to: the same one that Java's producer would choose."""

import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence

from streamnb.wire import Outgoing

_SEED = 0x9747B28C
_MIX = 0x5BD1E995
_WORD = 0xFFFFFFFF


def murmur2(data: bytes) -> int:
    words, spare = divmod(len(data), 4)
    state = _SEED ^ len(data)
    for word in struct.unpack_from(f"<{words}I", data):
        word = word * _MIX & _WORD
        state = (state * _MIX ^ (word ^ word >> 24) * _MIX) & _WORD
    if spare:
        state = (state ^ int.from_bytes(data[-spare:], "little")) * _MIX & _WORD
    state = (state ^ state >> 13) * _MIX & _WORD
    return state ^ state >> 15


def partition_for(key: bytes | None, partitions: int, turn: int) -> int:
    """Records with no key go to the partition whose turn it is."""
    if key is None or partitions == 1:
        return turn % partitions
    return (murmur2(key) & 0x7FFFFFFF) % partitions


def by_partition(
    records: Sequence[Outgoing], partitions: int, turn: int
) -> Mapping[int, Sequence[Outgoing]]:
    if partitions == 1:
        return {0: records}
    shares = defaultdict(list)
    for record in records:
        shares[partition_for(record[0], partitions, turn)].append(record)
    return shares
