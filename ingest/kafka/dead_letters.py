"""Rejected messages, from the store to the dead-letter topic, at least once."""

from graphstore.batch import Reject
from graphstore.records import rejects
from graphstore.records.collection import RecordCollection
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store, Transaction
from ingest.kafka.admin import KafkaAdmin
from ingest.kafka.sender import Message, Sender

UNSENT = RecordCollection("dead letter", str, accounts=None)
"""The keys of the rejects that the topic does not have yet."""

_AT_ONCE = 200


def enqueue(tx: Transaction, rejected: list[Reject]) -> None:
    UNSENT.put(tx, dict.fromkeys(map(rejects.key_of, rejected), ""))


def forward(store: Store, cluster: KafkaAdmin, sender: Sender, topic: str) -> None:
    while keys := list(store.read(lambda tx: UNSENT.scan(tx, limit=_AT_ONCE))):
        cluster.create([topic], partitions=1)
        kept = store.read(lambda tx: rejects.REJECTS.get(tx, keys))
        letters = [kept[key] for key in keys if key in kept]
        for place in sender.send([_message(topic, letter, len(letter.payload)) for letter in letters]):
            _send_cut(sender, topic, letters[place])
        store.write(lambda tx: UNSENT.delete(tx, keys))


def _send_cut(sender: Sender, topic: str, letter: Reject) -> None:
    """A dead letter is larger than the message that it wraps, so it may not fit."""
    size = len(letter.payload)
    while sender.send([_message(topic, letter, size := size // 2)]):
        if not size:
            raise EnwalkError(f"The topic {topic} refuses even an empty dead letter as too large.")


def _message(topic: str, letter: Reject, size: int) -> Message:
    headers = {"reason": letter.reason, "source": letter.source, "offset": str(letter.position)}
    headers |= {"cut": "true"} if size < len(letter.payload) else {}
    key = f"{letter.source}/{letter.position}".encode()
    return Message(topic, letter.payload[:size], key, [(name, value.encode()) for name, value in headers.items()])
