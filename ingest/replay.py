"""Reads kept rejects again: a time may no longer lie ahead, a field map may be mended, a release may understand more."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from msgspec import json, structs

from graphstore import reducer, rejects
from graphstore.batch import KAFKA, Batch, Reject
from graphstore.store import Store
from ingest import file_dates, formats, ids, tables
from ingest.content import Lists
from ingest.events import Unchecked, check
from ingest.formats import Options, account_list, cresci, table, twitter7
from ingest.formats.options import AS_EVENT
from ingest.lines import Block
from ingest.loader import Summary

Reading = Callable[[str | None], Options]
"""What the settings now say about a topic, or with None about files."""


def replay(store: Store, lists: Lists, discard: bool, reading: Reading) -> Summary:
    summary = Summary()
    for page in rejects.pages(store):
        final = [old for old in page if _is_final(old)]
        whole = [old for old in page if not _is_final(old)]
        batch = Batch.concat([Batch(rejects=final), *(check(part, lists) for part in _read_again(whole, reading))])
        kept = replace(batch, rejects=[]) if discard else batch
        summary.add(Summary.of(batch, store.write(partial(reducer.apply, batch=kept, replayed=page))))
    return summary


def _is_final(old: Reject) -> bool:
    """Tell whether a reject is only a line's start, or was judged by the rest of its column, which a replay lacks."""
    return old.reason in formats.CUT or old.reason.endswith(ids.STANDS_FOR_NONE)


def _read_again(page: list[Reject], reading: Reading) -> Iterator[Unchecked]:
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


def _options(old: Reject, reading: Reading) -> Options:
    if old.source.startswith(KAFKA) and old.options != AS_EVENT:
        return reading(old.source.removeprefix(KAFKA).rpartition("/")[0])
    given, now = json.decode(old.options or "{}", type=Options), reading(None)
    if old.options == AS_EVENT:
        return given
    return structs.replace(given, spam_labels=now.spam_labels, erase_deleted=now.erase_deleted)


def _row(old: Reject, titles: str, options: Options) -> Iterator[Unchecked]:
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
