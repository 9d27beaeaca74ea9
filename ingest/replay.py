"""Reads kept rejects again: a time may no longer lie ahead, and a newer release may understand more."""

from dataclasses import replace
from functools import partial

from msgspec import structs

from graphstore import reducer, rejects
from graphstore.batch import Batch, Reject
from graphstore.store import Store
from ingest import files, jsonl, tables
from ingest.content import Lists
from ingest.events import check
from ingest.lines import Block
from ingest.loader import Summary


def replay(store: Store, lists: Lists, discard: bool) -> Summary:
    summary = Summary()
    for page in rejects.pages(store):
        batch = _read_again(page, lists)
        kept = replace(batch, rejects=[]) if discard else batch
        summary.add(Summary.of(batch, store.write(partial(reducer.apply, batch=kept, replayed=page))))
    return summary


def _read_again(page: list[Reject], lists: Lists) -> Batch:
    lines = [old for old in page if old.header is None]
    parts = [jsonl.read([old.payload for old in lines], lambda row, reason: structs.replace(lines[row], reason=reason))]
    for old in page:
        if old.header is not None:
            block = Block(old.position - 1, [old.header.encode(), *old.payload.split(b"\n")])
            header = tables.find_header(block, files.SHAPES)
            assert header  # it was recognised when the row was rejected
            parts += files.table_events([block], header, old.source)
    return Batch.concat([check(part, lists) for part in parts])
