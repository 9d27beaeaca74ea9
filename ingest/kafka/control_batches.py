"""Lets kafka-python read past a transaction marker that compaction has emptied.

A commit or an abort is written as a control batch with one record. Compaction may remove that record and keep the
batch, so that the broker remembers the producer's epoch. kafka-python 3.0 expects the record, and fails on every poll.
"""

from typing import Any

from kafka.consumer.fetcher import Fetcher


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    def _contains_abort_marker(self, batch: Any) -> bool:
        return bool(batch.records_count and super()._contains_abort_marker(batch))


def pass_empty_ones(consumer: Any) -> None:
    """Make this KafkaConsumer skip empty control batches. Other consumers in the process are not changed."""
    consumer._fetcher.PartitionRecords = _PartitionRecords
