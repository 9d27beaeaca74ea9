"""The events in one topic's messages."""

from dataclasses import replace
from typing import Any

from graphstore.batch import KAFKA
from ingest import formats
from ingest.events import RawEvents
from ingest.files import json_files
from ingest.kafka import offsets


def read(records: list[Any], options: formats.ReadOptions) -> RawEvents:
    values, origins = json_files.spread([_unframed(record.value or b"") for record in records])
    found = formats.read(
        values, options, lambda at: (KAFKA + offsets.name(records[origins[at]]), records[origins[at]].offset)
    )
    null = {row: "the message is null" for row in found.unreadable if records[origins[row]].value is None}
    return replace(found, unreadable=found.unreadable | null)


def _unframed(value: bytes) -> bytes:
    """A schema registry's serializers put a zero and a schema's id before the JSON."""
    return value[5:] if value.startswith(b"\0") and value.startswith(b'{"', 5) else value
