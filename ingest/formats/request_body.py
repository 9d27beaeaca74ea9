"""The events in the body of an HTTP request: a JSON array, one event, or JSON lines."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping

import msgspec

from graphstore.runtime.errors import UsageError
from ingest import formats
from ingest.events import RawEvents
from ingest.files import decoding, json_files, json_repair, jsonl


def messages(body: bytes) -> Iterator[tuple[int, bytes]]:
    """Return each event with its position, from 1. An array that is not JSON is refused as a whole."""
    body = b"".join(decoding.as_utf8([body.removeprefix(BOM_UTF8)])).strip()
    try:
        if body.startswith(b"["):
            return enumerate(json_files.elements(body), 1)
        json_repair.decoded(msgspec.json.Decoder(msgspec.Raw).decode, body)
    except jsonl.UNDECODABLE as error:
        if body.startswith(b"["):
            raise UsageError(f"Nothing was stored, because the body is {jsonl.why(error, body, 'an array')}.") from None
        return ((number, line) for number, line in enumerate(body.splitlines(), 1) if line.strip())
    return enumerate([body], 1)


def read(by_position: Mapping[int, bytes]) -> RawEvents:
    """Read the events as those of a file are read, so that a reject keeps no private data here either."""
    positions = list(by_position)
    return formats.read(
        list(by_position.values()), formats.ReadOptions(format="events"), lambda at: ("api", positions[at])
    )
