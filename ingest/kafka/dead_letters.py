"""Send rejected messages from the store to the dead-letter topic, at least once."""

import logging
import time
from dataclasses import dataclass

from graphstore.batch import Reject
from graphstore.records import rejects
from graphstore.records.collection import RecordCollection
from graphstore.runtime.errors import EnwalkError, Unavailable
from graphstore.store import Store, Transaction
from ingest.kafka.admin import KafkaAdmin
from ingest.kafka.sender import Message, Sender

UNSENT = RecordCollection("dead letter", str, accounts=None)
"""The keys of the rejects that the topic does not have yet. A key holds only hashes and a position."""

log = logging.getLogger("enwalk.consumer")

_PAGE_SIZE = 200
_SECONDS_AFTER_FAILURE = 10.0


def enqueue(tx: Transaction, rejected: list[Reject]) -> None:
    """Queue these rejects for the dead-letter topic. The same transaction must store the rejects themselves."""
    UNSENT.put(tx, dict.fromkeys(map(rejects.reject_key, rejected), ""))


@dataclass
class Forwarder:
    """A forwarder sends the queued dead letters to `topic`, including those that another consumer left."""

    store: Store
    admin: KafkaAdmin
    sender: Sender
    topic: str
    _due: float = 0.0

    def forward(self) -> None:
        """Send every queued dead letter. One whose reject has been erased or replayed meanwhile is dropped."""
        while keys := list(self.store.read(lambda tx: UNSENT.scan(tx, limit=_PAGE_SIZE))):
            self.admin.create([self.topic], partitions=1)
            stored = self.store.read(lambda tx: rejects.REJECTS.get(tx, keys))
            self._send([stored[key] for key in keys if key in stored])
            self.store.write(lambda tx: UNSENT.delete(tx, keys))

    def forward_if_due(self) -> None:
        """Forward at most once a second.

        A refusal is only logged, since the letters can wait and the stream should not.
        """
        if time.monotonic() > self._due:
            self._due = time.monotonic() + _SECONDS_AFTER_FAILURE
            try:
                self.forward()
                self._due = time.monotonic() + 1
            except Unavailable:
                raise
            except EnwalkError as error:
                log.warning("Dead letters could not be sent: %s", error)

    def _send(self, letters: list[Reject]) -> None:
        """Send these letters. A letter is larger than the message that it wraps, so one that does not fit is cut."""
        for index in self.sender.send([self._message(letter, len(letter.payload)) for letter in letters]):
            size = len(letters[index].payload)
            while self.sender.send([self._message(letters[index], size := size // 2)]):
                if not size:
                    raise EnwalkError(f"The topic {self.topic} refuses even an empty dead letter as too large.")

    def _message(self, letter: Reject, size: int) -> Message:
        """Return the message for a dead letter, with the first `size` bytes of its payload."""
        headers = [("reason", letter.reason), ("source", letter.source), ("offset", str(letter.position))]
        headers += [("cut", "true")] if size < len(letter.payload) else []
        key = f"{letter.source}/{letter.position}".encode()
        return Message(self.topic, letter.payload[:size], key, [(name, value.encode()) for name, value in headers])
