"""Read the events in the body of an HTTP request, which is a JSON array, one event, or JSON lines."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping

from graphstore.runtime.errors import UsageError
from ingest.events import RawEvents
from ingest.files import decoding, json_files, json_repair, jsonl
from ingest.formats.messages import read_messages
from ingest.formats.options import ReadOptions


def split_body(body: bytes) -> Iterator[tuple[int, bytes]]:
    """Return each event with its position, from 1. An array that is not JSON is refused as a whole."""
    body = b"".join(decoding.as_utf8([body.removeprefix(BOM_UTF8)])).strip()
    if not body.startswith(b"["):
        lines = [body] if json_files.is_json(body) else body.splitlines()
        return ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    try:
        return enumerate(json_files.array_elements(body), 1)
    except json_repair.UNDECODABLE as error:
        reason = jsonl.describe_error(error, body, "an array")
        raise UsageError(f"Nothing was stored, because the body is {reason}.") from None


def read(by_position: Mapping[int, bytes]) -> RawEvents:
    """Read the events as those of a file are read, so that a reject keeps no private data here either."""
    positions = list(by_position)
    return read_messages(list(by_position.values()), ReadOptions(format="events"), lambda at: ("api", positions[at]))
