"""Read stored rejects again, since a time may no longer lie ahead, or options or formats may have changed.

A reject that has a header is a row of a table, and the table formats are asked to recognise that header again. One
whose options name a line format goes to that format. Any other is a JSON message.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePath

from msgspec import structs

from graphstore import reducer
from graphstore.batch import KAFKA_SOURCE_PREFIX, Batch, Reject
from graphstore.records import rejects
from graphstore.store import Store
from ingest import events, ids
from ingest.content.checks import Lists
from ingest.files import lines, sources
from ingest.formats import file_dates, registry
from ingest.formats.messages import TRUNCATED, read_messages
from ingest.formats.options import EVENT_OPTIONS, ReadOptions
from ingest.formats.table import Preview, Table
from ingest.loader import IngestSummary

CurrentOptions = Callable[[str | None], ReadOptions]
"""Returns the options that the settings now give for a topic or, given None, for files."""


def replay(store: Store, lists: Lists, discard: bool, current_options: CurrentOptions) -> IngestSummary:
    """Store the events of the rejects that can now be read. With `discard`, delete the rejects that still cannot."""
    summary = IngestSummary()
    for page in (list(found.values()) for found in rejects.REJECTS.pages(store)):
        parts = _read_again([reject for reject in page if not _is_final(reject)], current_options)
        final = Batch(rejects=list(filter(_is_final, page)))
        batch = Batch.concat([final, *(events.check_events(part, lists) for part in parts)])
        to_store = replace(batch, rejects=[]) if discard else batch
        summary.add(IngestSummary.from_batch(batch, store.write(partial(reducer.apply, batch=to_store, replayed=page))))
    return summary


def _is_final(reject: Reject) -> bool:
    """Tell whether a reject is only a line's start, or was judged by the rest of its column, which a replay lacks."""
    return reject.reason in TRUNCATED or reject.reason.endswith(ids.MISSING_ID)


def _read_again(page: list[Reject], current_options: CurrentOptions) -> Iterator[events.RawEvents]:
    """Yield the events of rejects. Messages that have the same options are read together."""
    groups: dict[str | None, list[Reject]] = defaultdict(list)
    for reject in page:
        options = _replay_options(reject, current_options)
        blocks = [lines.Block(reject.position, reject.payload.split(b"\n"))]
        if reject.header is not None:
            table = _recognise_table(reject, reject.header, options)
            yield from file_dates.resolve_dates(table.read(blocks, reject.source), options.dates)
        elif options.format in registry.LINE_FORMATS:
            yield from registry.LINE_FORMATS[options.format].read(blocks, reject.source, options)
        else:
            groups[options.to_json()].append(reject)
    for options_json, group in groups.items():
        options, places = ReadOptions.from_json(options_json), [(reject.source, reject.position) for reject in group]
        part = read_messages([reject.payload for reject in group], options, places.__getitem__)
        yield from file_dates.resolve_dates([part], options.dates) if options.dates else [part]


def _replay_options(reject: Reject, current_options: CurrentOptions) -> ReadOptions:
    """Return a topic's current options, or a file's stored ones with the current settings for labels and erasure."""
    if reject.options == EVENT_OPTIONS:
        return ReadOptions.from_json(EVENT_OPTIONS)
    if reject.source.startswith(KAFKA_SOURCE_PREFIX):
        return current_options(reject.source.removeprefix(KAFKA_SOURCE_PREFIX).rpartition("/")[0])
    stored, current = ReadOptions.from_json(reject.options), current_options(None)
    return structs.replace(stored, spam_labels=current.spam_labels, erase_deleted=current.erase_deleted)


def _recognise_table(reject: Reject, header: str, options: ReadOptions) -> Table:
    """Return how a rejected row is read, by the first table format that recognises its header line."""
    line = reject.position - 1
    preview = Preview(sources.in_memory(PurePath(reject.source), b""), lines.Block(line, [header.encode()]), options)
    table = next(filter(None, (format.recognise(preview) for format in registry.TABLE_FORMATS.values())))
    return replace(table, header=replace(table.header, line=line))
