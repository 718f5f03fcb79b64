"""Record batches read straight into our records.

kafka-python's decoder makes three objects a record, and takes a header name that is not UTF-8 for
a corrupt batch, which would let one producer stop the stream for good.
"""

from collections.abc import Iterator
from typing import Any

from kafka import errors
from kafka.consumer.fetcher import Fetcher

from streamnb.wire import Record


class CommittedRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    """One partition's share of a fetch, without markers and aborted records."""

    next_fetch_offset: int

    def _unpack_records(self, source: Any, batches: Any, *_deserializers: None) -> Iterator[Record]:
        try:
            for batch in batches:
                if not batch.validate_crc():
                    raise errors.CorruptRecordError
                if self._is_wanted(batch):
                    for record in decode(batch, source.topic, source.partition):
                        if record.offset >= self.next_fetch_offset:
                            self.next_fetch_offset = record.offset + 1
                            yield record
                if batch.magic >= 2:
                    self.leader_epoch = batch.leader_epoch
                    self.next_fetch_offset = batch.next_offset
        except Exception as error:  # each codec raises a type of its own
            raise errors.CorruptRecordError from error
        finally:
            # Undrained after an error, it would keep the next poll spinning for ever.
            self.drain()

    def _is_wanted(self, batch: Any) -> bool:
        if batch.magic < 2 or not batch.has_producer_id():
            return True
        self._consume_aborted_transactions_up_to(batch.last_offset)
        if batch.is_control_batch:
            # Compaction can leave a control batch empty.
            if any(marker.abort for marker in batch):
                self.aborted_producer_ids.discard(batch.producer_id)
            return False
        return not self._is_batch_aborted(batch)


def decode(batch: Any, topic: str, partition: int) -> list[Record]:
    if batch.magic < 2:  # written before Kafka 0.11
        return [
            Record(topic, partition, old.offset, old.timestamp or -1, old.key, old.value)
            for old in batch
        ]
    batch._maybe_uncompress()
    data, at = bytes(batch._buffer), batch._pos
    base_offset, first_timestamp = batch.base_offset, batch.first_timestamp
    append_time = batch.max_timestamp if batch.timestamp_type == batch.LOG_APPEND_TIME else None
    records = []
    for _ in range(batch.records_count):
        _, at = _varint(data, at)  # the record's length, then a byte of attributes
        time_delta, at = _varint(data, at + 1)
        offset_delta, at = _varint(data, at)
        key, at = _sized(data, at)
        value, at = _sized(data, at)
        headers: list[tuple[str, bytes | None]] | None = None
        if data[at]:
            count, at = _varint(data, at)
            headers = []
            for _ in range(count):
                name, at = _sized(data, at)
                content, at = _sized(data, at)
                headers.append(((name or b"").decode(errors="replace"), content))
        else:
            at += 1
        timestamp = append_time or first_timestamp + time_delta
        records.append(
            Record(topic, partition, base_offset + offset_delta, timestamp, key, value, headers)
        )
    return records


def _varint(data: bytes, at: int) -> tuple[int, int]:
    byte = data[at]
    zigzag, shift = byte & 0x7F, 7
    while byte & 0x80:
        at += 1
        byte = data[at]
        zigzag |= (byte & 0x7F) << shift
        shift += 7
    return (zigzag >> 1) ^ -(zigzag & 1), at + 1


def _sized(data: bytes, at: int) -> tuple[bytes | None, int]:
    size, at = _varint(data, at)
    return (None, at) if size < 0 else (data[at : at + size], at + size)
