"""Reads kept rejects again: a time may no longer lie ahead, a field map may be mended, a release may understand more."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from msgspec import json, structs

from graphstore import reducer
from graphstore.batch import KAFKA, Batch, Reject
from graphstore.records import rejects
from graphstore.store import Store
from ingest import formats, ids
from ingest.content.checks import Lists
from ingest.events import RawEvents, check
from ingest.files import tables
from ingest.files.lines import Block
from ingest.formats import ReadOptions, account_list, cresci, file_dates, table, twitter7
from ingest.formats.options import AS_EVENT
from ingest.loader import IngestSummary

Reading = Callable[[str | None], ReadOptions]
"""What the settings now say about a topic, or with None about files."""


def replay(store: Store, lists: Lists, discard: bool, reading: Reading) -> IngestSummary:
    summary = IngestSummary()
    for page in (list(found.values()) for found in rejects.REJECTS.pages(store)):
        final = [old for old in page if _is_final(old)]
        whole = [old for old in page if not _is_final(old)]
        batch = Batch.concat([Batch(rejects=final), *(check(part, lists) for part in _read_again(whole, reading))])
        kept = replace(batch, rejects=[]) if discard else batch
        summary.add(IngestSummary.of(batch, store.write(partial(reducer.apply, batch=kept, replayed=page))))
    return summary


def _is_final(old: Reject) -> bool:
    """Tell whether a reject is only a line's start, or was judged by the rest of its column, which a replay lacks."""
    return old.reason in formats.CUT or old.reason.endswith(ids.STANDS_FOR_NONE)


def _read_again(page: list[Reject], reading: Reading) -> Iterator[RawEvents]:
    messages: dict[str | None, list[Reject]] = defaultdict(list)
    for old in page:
        options = _options(old, reading)
        if old.header is not None:
            yield from file_dates.settled(_row(old, old.header, options), options.dates)
        elif options.format == "twitter7":
            yield from twitter7.read([Block(old.position, old.payload.split(b"\n"))], old.source)
        else:
            messages[options.kept()].append(old)
    for alike in messages.values():
        places = [(old.source, old.position) for old in alike]
        options = _options(alike[0], reading)
        found = formats.read([old.payload for old in alike], options, places.__getitem__)
        yield from file_dates.settled([found], options.dates) if options.dates else [found]


def _options(old: Reject, reading: Reading) -> ReadOptions:
    if old.source.startswith(KAFKA) and old.options != AS_EVENT:
        return reading(old.source.removeprefix(KAFKA).rpartition("/")[0])
    given, now = json.decode(old.options or "{}", type=ReadOptions), reading(None)
    if old.options == AS_EVENT:
        return given
    return structs.replace(given, spam_labels=now.spam_labels, erase_deleted=now.erase_deleted)


def _row(old: Reject, titles: str, options: ReadOptions) -> Iterator[RawEvents]:
    above, is_cresci = Block(old.position - 1, [titles.encode()]), options.format == "cresci"
    header = (
        cresci.find_header(above, directed=True)
        if is_cresci
        else tables.find_header(above, table.shapes(options), options.columns)
    )
    row = [Block(old.position, old.payload.split(b"\n"))]
    if not header and (listed := account_list.find_header(above, options)):
        return account_list.read(row, listed, old.source, options)
    assert header  # it was recognised when the row was rejected
    return (cresci.read if is_cresci else table.read)(row, header, old.source, options)
