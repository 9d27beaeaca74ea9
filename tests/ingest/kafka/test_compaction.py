"""These tests consume topics that are written in transactions and then compacted."""

import json
from contextlib import suppress

from kafka import KafkaProducer
from kafka.admin import ConfigResource, ConfigResourceType
from kafka.record import MemoryRecords

import enwalk
from tests.support.events import follow, follows
from tests.support.waiting import until

EAGER_COMPACTION = {
    "cleanup.policy": "compact",
    "segment.ms": "200",
    "delete.retention.ms": "1",
    "min.cleanable.dirty.ratio": "0",
}


def empty_control_batches(folder):
    """Count the transaction markers in a partition's files that have lost their record."""
    count = 0
    for segment in folder.glob("*.log"):
        with suppress(FileNotFoundError):  # the cleaner has just replaced it
            batches = MemoryRecords(segment.read_bytes())
            count += sum(batch.is_control_batch and not batch.records_count for batch in iter(batches.next_batch, None))
    return count


def test_the_consumer_passes_a_transaction_marker_that_compaction_has_emptied(topics, kafka_server):
    topic = f"{topics.prefix}follows"
    topics.admin.alter_configs([ConfigResource(ConfigResourceType.BROKER, "1", {"log.cleaner.backoff.ms": "100"})])
    topics.create("follows", **EAGER_COMPACTION)

    def send(producer, key, target):
        producer.send(topic, json.dumps(follow("ann", target)).encode(), key=key).get()

    # A producer that starts again aborts its open transaction, and the broker keeps that marker's batch for its epoch.
    crashed, restarted = (KafkaProducer(bootstrap_servers=topics.address, transactional_id=topic) for _ in range(2))
    crashed.init_transactions()
    crashed.begin_transaction()
    send(crashed, b"first", "aborted")
    restarted.init_transactions()

    def marker_is_empty():
        send(plain, b"replaced", "bob")  # only a newer segment lets the cleaner at the older ones
        return empty_control_batches(kafka_server.folder / "data" / f"{topic}-0")

    plain = KafkaProducer(bootstrap_servers=topics.address)
    until(marker_is_empty)
    send(plain, b"last", "cy")
    for producer in (crashed, restarted, plain):
        producer.close()

    with enwalk.Enwalk() as project:
        project.consume(until_idle=True)
        assert (follows(project.store), project.status()["lag"]) == ([("ann", "bob"), ("ann", "cy")], 0)
