"""Tells a file's format from its content, and refuses what it cannot read without a guess."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from msgspec import structs

from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnProgress
from ingest import formats
from ingest.events import RawEvents
from ingest.files import json_files, jsonl, tables
from ingest.files.json_files import Messages, Splitter
from ingest.files.lines import Block, blocks
from ingest.files.sources import Source, Unrecognised
from ingest.files.tables import Header, Shape
from ingest.formats import (
    ReadOptions,
    account_list,
    cresci,
    field_map,
    kwak,
    mastodon,
    parquet,
    table,
    twitter7,
    twitter_archive,
)
from ingest.formats.collector import Unowned

NAMES, PAIRS = "kwak names", "edge list"

_SAMPLE = 200
_SNAP = ("twitter7", "kwak")
_MAP_THEM = "Map your own fields as in --columns id=id,account=author.id,text=body."
_UNDIRECTED = (table.EDGES, Shape("edge", ("source_id", "target_id")))
_NOT_READ = {
    (0, b"Obj\x01"): f"an Avro file: {jsonl.BINARY}",
    (0, b"\xd0\xcf\x11\xe0"): "an old or protected Office file; save it as xlsx or CSV",
    (4, b"1AY&SY"): "packed with bzip2; unpack it, or pipe it in",
    (0, b"\xfd7zXZ"): "packed with xz; unpack it, or pipe it in",
    **dict.fromkeys([(257, b"ustar\0"), (257, b"ustar  \0")], "a tar archive; unpack it"),
}


@dataclass(frozen=True)
class Input:
    source: Source
    format: str
    read: Callable[[OnProgress], Iterator[RawEvents]]
    columns: dict[str, str] = field(default_factory=dict)
    """For each of our fields, the column or path that it is read from."""
    ignored: Sequence[str] = ()
    """The columns or fields that are not read, as far as the start of the file shows them."""


def recognise(source: Source, options: ReadOptions, join: kwak.Join) -> Input:
    for (offset, magic), what in _NOT_READ.items():
        if source.start.startswith(magic, offset):
            raise Unrecognised(f"{source} is {what}.")
    if parquet.recognises(source.start):
        return _parquet(source, options)
    if part := twitter_archive.part(source.start):
        return _archive(source, part, options)
    head, named = next(source.peek(), b""), options.format
    if named not in ("table", "cresci") and json_files.starts_as_json(head):
        return _json(source, json_files.splitter(head, str(source)), options)
    if named in (None, "mastodon") and mastodon.is_event_stream(head):
        return _json(source, mastodon.frames, structs.replace(options, format="mastodon"))
    if named in (None, *_SNAP) and twitter7.recognises(head, anywhere=named is not None):
        return Input(source, "twitter7", lambda advance: twitter7.read(_blocks(source, advance), source.place))
    first = tables.first_block(source)
    # Whichever comes first decides, since a post's text may look like a header or like JSON.
    objects = [number for number, line in tables.opening(first) if line.lstrip().startswith("{") and named != "table"]
    above = replace(first, lines=first.lines[: objects[0] - first.first]) if objects else first
    may_be_table = named not in formats.OF_MESSAGES or (
        named == "mastodon" and account_list.find_header(above, options)
    )
    if may_be_table and tables.opening(above) and (found := _table(source, above, options, join)):
        return found
    if len(objects) * 2 >= len(tables.opening(first)) or (objects and named):
        return _json(source, json_files.in_lines, options)
    if named in formats.OF_MESSAGES:
        raise tables.unrecognised(source, first, f"JSON in the format {named}")
    raise tables.unrecognised(
        source,
        first,
        f"JSON, a platform's export, or a table with the columns {table.EXPECTED}",
        "Name a table's own columns as in --columns follower=from,followed=to.",
    )


def _blocks(source: Source, advance: OnProgress) -> Iterator[Block]:
    return blocks(source.text(advance))


def _table(source: Source, first: Block, options: ReadOptions, join: kwak.Join) -> Input | None:
    if options.columns and all(map(str.isdecimal, options.columns.values())):
        header = tables.find_header(first, table.by_our_names(table.SHAPES)) or _numbered(source, first, options)
        is_ours = header is not None
    else:
        header = tables.find_header(first, table.shapes(options), options.columns)
        by_our_names = tables.find_header(first, table.by_our_names(table.shapes(options)), options.columns)
        is_ours = bool(by_our_names or (header and header.mapped))
    directed = options.format == "cresci" or cresci.holds_follows(source)
    may_be_cresci = options.format == "cresci" or not (is_ours or options.format)
    if may_be_cresci and (theirs := cresci.find_header(first, directed)):
        return _of_header(source, "cresci", theirs, lambda every: cresci.read(every, theirs, source.place, options))
    if header:
        return _of_header(source, "table", header, lambda every: table.read(every, header, source.place, options))
    if listed := account_list.find_header(first, options):
        account_list.check(source, listed, options)
        return _of_header(
            source, "table", listed, lambda every: account_list.read(every, listed, source.place, options)
        )
    if edges := tables.find_header(first, _UNDIRECTED):
        raise _undirected(f"{source}, line {edges.line}", edges)
    if names := kwak.names_header(first):
        return _of_header(source, NAMES, names, lambda every: join.read_names(every, names, source.place))
    if bare := tables.bare_numbers(first):
        return _pairs(source, bare, options, join)
    return None


def _of_header(
    source: Source, name: str, header: Header, read: Callable[[Iterable[Block]], Iterator[RawEvents]]
) -> Input:
    return Input(source, name, lambda advance: read(_blocks(source, advance)), header.names, header.ignored)


def _numbered(source: Source, first: Block, options: ReadOptions) -> Header | None:
    bare, rows = tables.numbered(first)
    header = tables.header_of(bare.cells, table.shapes(options), options.columns, bare.line, bare.text, bare.separator)
    has_digits = [any(map(str.isdigit, "".join(row))) for row in rows]
    if header and not has_digits[0] and len(rows) > 1 and all(has_digits[1:]):
        raise EnwalkError(
            f"{source}, line {bare.line + 1} looks like a header, so give --columns its names, not numbers."
        )
    return header


def _pairs(source: Source, bare: Header, options: ReadOptions, join: kwak.Join) -> Input:
    order = options.edges or ("followed,follower" if options.format in _SNAP else None)
    if order is None:
        raise EnwalkError(
            f"{source}: pairs of numbers do not say who follows whom; give --edges follower,followed "
            "or, as for the graph of Kwak and others, --edges followed,follower."
        )
    columns = dict(zip(order.split(","), "12", strict=True))
    header = replace(bare, shape=table.FOLLOWS, mapped={name: int(at) - 1 for name, at in columns.items()})
    return _of_header(
        source, PAIRS, header, lambda every: join.read_edges(every, header, source.place, ReadOptions(columns=columns))
    )


def _undirected(place: str, header: Header) -> EnwalkError:
    one, other = header.shape.required
    return EnwalkError(
        f"{place}: {one},{other} does not say who follows whom; give --columns follower={one},followed={other} "
        "or the reverse, or give the file to enwalk embed."
    )


def _parquet(source: Source, options: ReadOptions) -> Input:
    names = list(parquet.columns(source))
    header = tables.header_of(names, table.shapes(options), options.columns)
    if header is None:
        if edges := tables.header_of(names, _UNDIRECTED, None):
            raise _undirected(str(source), edges)
        raise Unrecognised(
            f'{source}: expected the columns {table.EXPECTED}, but found "{",".join(names)[:200]}". Map them with --columns.'
        )
    return Input(source, "parquet", partial(parquet.read, source, header, options), header.names, header.ignored)


def _archive(source: Source, part: str, options: ReadOptions) -> Input:
    def split(chunks: Iterable[bytes]) -> Iterator[Messages]:
        every = twitter_archive.array(chunks)
        head = next(every, b"")
        return json_files.splitter(head, str(source))(chain([head], every))

    if not twitter_archive.has_events(part):
        return Input(source, "twitter-archive", lambda _: iter([RawEvents(passed={"archive file without events": 1})]))
    owner = options.owner
    if account := source.beside("account.js"):
        try:
            owner = next(filter(None, map(twitter_archive.owner, _sample(account, split))), owner)
        except jsonl.UNDECODABLE as error:
            if not owner:
                raise EnwalkError(f"{account} cannot be read ({error}); give --owner ACCOUNT.") from error
    return _json(source, split, structs.replace(options, format="twitter-archive", owner=owner))


def _json(source: Source, split: Splitter, given: ReadOptions) -> Input:
    sample, options = _sample(source, split), given
    if given.format not in formats.OF_MESSAGES:
        options = structs.replace(given, format=_voted(source, sample, given))
    if options.format in formats.READERS:
        _try(source, sample, options, is_guess=options is not given)

    def read(advance: OnProgress) -> Iterator[RawEvents]:
        for messages in split(source.text(advance)):
            if messages.values:
                yield _read(messages, source, options)

    if options.format == "mapped":
        return Input(source, "mapped", read, field_map.confirmed(sample, options), field_map.ignored(sample, options))
    return Input(source, options.format or "events", read)


def _read(messages: Messages, source: Source, options: ReadOptions) -> RawEvents:
    return formats.read(messages.values, options, lambda index: (source.place, messages.lines[index]))


def _sample(source: Source, split: Splitter) -> list[bytes]:
    """The first messages: a few, or more if none of those is JSON."""
    sample: list[bytes] = []
    for messages in split(source.peek()):
        sample += messages.values[:_SAMPLE]
        if len(sample) >= _SAMPLE or sum(map(json_files.is_json, sample)) > 1:
            break
    return sample


def _voted(source: Source, sample: list[bytes], options: ReadOptions) -> str | None:
    """None for our own events or a mixture, in which each message is recognised by itself."""
    if field_map.fits(sample, options):
        return "mapped"
    known = set(map(formats.recognised, sample)) - {None}
    if not known and (sound := next(filter(json_files.is_json, sample), None)):
        fields = ",".join(json_files.outline(sound))
        found = f"the fields {fields[:200]}" if fields else f'"{sound[:80].decode(errors="replace")}"'
        raise Unrecognised(f"{source}: expected events or a platform's JSON, but found {found}. {_MAP_THEM}")
    return known.pop() if len(known) == 1 and known != {"events"} else None


def _try(source: Source, sample: list[bytes], options: ReadOptions, is_guess: bool) -> None:
    """A file that is only a list without an owner is refused. Within a stream, such a list is rejected alone."""
    tried = formats.read(sample, options, lambda index: (source.place, index))
    if tried.events.is_empty():
        for reason in tried.unreadable.values():
            if reason.startswith(Unowned.MARK):
                raise EnwalkError(f"{source}: {reason}.")
        if is_guess and len(tried.unreadable) == len(sample):
            raise Unrecognised(f"{source} looks like {options.format}, but is {tried.unreadable[0]}. {_MAP_THEM}")
