"""Recognise a file's format from its content, and refuse a file that cannot be read without a guess."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from msgspec import structs

from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnProgress
from ingest.events import RawEvents
from ingest.files import json_files, json_repair, jsonl
from ingest.files.lines import blocks, first_block
from ingest.files.sources import Source, Unrecognised
from ingest.formats import collector, field_map, mastodon, messages, parquet, registry, table, twitter_archive
from ingest.formats.options import ReadOptions

_SAMPLE_SIZE = 200
_MAPPING_ADVICE = "Map your own fields as in --columns id=id,account=author.id,text=body."
_UNSUPPORTED = {
    (0, b"Obj\x01"): f"an Avro file: {jsonl.BINARY_ADVICE}",
    (0, b"\xd0\xcf\x11\xe0"): "an old or protected Office file; save it as xlsx or CSV",
    (4, b"1AY&SY"): "packed with bzip2; unpack it, or pipe it in",
    (0, b"\xfd7zXZ"): "packed with xz; unpack it, or pipe it in",
    **dict.fromkeys([(257, b"ustar\0"), (257, b"ustar  \0")], "a tar archive; unpack it"),
}
"""For the offset and the magic number of each kind of file that is not read, what the user is told."""


@dataclass(eq=False)
class Input:
    """An input is a file whose format has been recognised, and which is ready to be read."""

    source: Source
    format: str
    read: Callable[[OnProgress], Iterator[RawEvents]]
    columns: dict[str, str] = field(default_factory=dict)
    """For each of our fields, the column or path that it is read from."""
    ignored: list[str] = field(default_factory=list)
    """The columns or fields that are not read, as far as the file has been seen."""


def recognise(source: Source, options: ReadOptions) -> Input:
    """Return how a file is to be read, or raise `Unrecognised`.

    Binary files and wrapped JSON come first, since their start is unmistakable. Line formats and tables follow.
    """
    for (offset, magic), description in _UNSUPPORTED.items():
        if source.start.startswith(magic, offset):
            raise Unrecognised(f"{source} is {description}.")
    if source.start.startswith(parquet.MAGIC):
        header = parquet.find_header(source, options)
        return Input(source, "parquet", partial(parquet.read, source, header, options), header.names, header.ignored)
    if script := twitter_archive.SCRIPT.match(source.start):
        return _archive_input(source, script[1].decode(), options)
    head = next(source.peek(), b"")
    if options.format not in ("table", "cresci") and json_files.JSON_START.match(head):
        return _json_input(source, json_files.choose_splitter(head, str(source)), options)
    if options.format in (None, "mastodon") and mastodon.EVENT_STREAM.match(head):
        return _json_input(source, mastodon.split_event_stream, structs.replace(options, format="mastodon"))
    for name, format in registry.LINE_FORMATS.items():
        if format.recognise(head, options):
            named = structs.replace(options, format=name)
            return Input(source, name, partial(_read_text, source, partial(format.read, options=named)))
    return _table_or_json_lines(source, options)


def _table_or_json_lines(source: Source, options: ReadOptions) -> Input:
    """Recognise a table, or JSON lines whose first line is broken, by which of a header and an object comes first.

    Nothing later may decide, since the text of a post can look like either.
    """
    first, named = first_block(source), options.format
    expects_json = named in registry.message_format_names()
    objects = [number for number, line in first.opening_lines() if line.lstrip().startswith("{") and named != "table"]
    above = replace(first, lines=first.lines[: objects[0] - first.first]) if objects else first
    preview = table.Preview(source, above, options)
    for name, format in registry.TABLE_FORMATS.items():
        if above.opening_lines() and (name == named or not expects_json) and (found := format.recognise(preview)):
            read = partial(_read_text, source, found.read)
            return Input(source, found.summary_name or name, read, found.header.names, found.header.ignored)
    if len(objects) * 2 >= len(first.opening_lines()) or (objects and named):
        return _json_input(source, json_files.split_lines, options)
    if expects_json:
        raise first.unrecognised(source, f"JSON in the format {named}")
    advice = "Name a table's own columns as in --columns follower=from,followed=to."
    raise first.unrecognised(source, f"JSON, a platform's export, or a table with the columns {table.EXPECTED}", advice)


def _read_text(source: Source, read: Callable[..., Iterator[RawEvents]], advance: OnProgress) -> Iterator[RawEvents]:
    return read(blocks(source.text(advance)), source.full_name)


def _archive_input(source: Source, part: str, options: ReadOptions) -> Input:
    """Return the input for one file of a Twitter archive, whose owner is named in the account.js beside it."""

    def split(chunks: Iterable[bytes]) -> Iterator[json_files.Messages]:
        rest = iter(chunks)
        head = twitter_archive.strip_script(next(rest, b""))
        return json_files.choose_splitter(head, str(source))(chain([head], rest))

    if part not in twitter_archive.PARTS_WITH_EVENTS:
        nothing = RawEvents(non_events={"archive file without events": 1})
        return Input(source, "twitter-archive", lambda advance: iter([nothing]))
    owner = options.owner
    if account := source.sibling("account.js"):
        try:
            owner = next(filter(None, map(twitter_archive.read_owner, _sample(account, split))), owner)
        except json_repair.UNDECODABLE as error:
            if not owner:
                raise EnwalkError(f"{account} cannot be read ({error}); give --owner ACCOUNT.") from error
    return _json_input(source, split, structs.replace(options, format="twitter-archive", owner=owner))


def _json_input(source: Source, split: json_files.Splitter, options: ReadOptions) -> Input:
    """Return the input for a file of JSON messages, in the format that the options or else its first messages show."""
    sample = _sample(source, split)
    is_guess = options.format not in registry.message_format_names()
    if is_guess:
        options = structs.replace(options, format=_guess_format(source, sample, options))
    if options.format in registry.MESSAGE_FORMATS:
        _check_sample(source, sample, options, is_guess)

    def read_part(part: json_files.Messages) -> RawEvents:
        return messages.read_messages(part.values, options, lambda index: (source.full_name, part.lines[index]))

    def read(advance: OnProgress) -> Iterator[RawEvents]:
        return (read_part(part) for part in split(source.text(advance)) if part.values)

    if options.format == "mapped":
        return Input(source, "mapped", read, *field_map.confirm_map(sample, options))
    return Input(source, options.format or "events", read)


def _sample(source: Source, split: json_files.Splitter) -> list[bytes]:
    """Return the first messages of a file: those of its first chunk, or more if hardly any of them is valid JSON."""
    sample: list[bytes] = []
    for part in split(source.peek()):
        sample += part.values[:_SAMPLE_SIZE]
        if len(sample) >= _SAMPLE_SIZE or sum(map(json_files.is_json, sample)) > 1:
            break
    return sample


def _guess_format(source: Source, sample: list[bytes], options: ReadOptions) -> str | None:
    """Return the format of the sample, or None for our own events or a mixture, where each message is recognised."""
    if field_map.has_value_at(options.columns.get("account") or options.columns.get("follower"), sample):
        return "mapped"
    names = set(map(messages.recognise, sample)) - {None}
    if not names and (valid := next(filter(json_files.is_json, sample), None)):
        fields = ",".join(json_files.top_level_fields(valid))
        found = f"the fields {fields[:200]}" if fields else f'"{valid[:80].decode(errors="replace")}"'
        raise Unrecognised(f"{source}: expected events or a platform's JSON, but found {found}. {_MAPPING_ADVICE}")
    return names.pop() if len(names) == 1 and names != {"events"} else None


def _check_sample(source: Source, sample: list[bytes], options: ReadOptions, is_guess: bool) -> None:
    """Refuse a file whose sample gives no events because it is a list without an owner, or only resembles a format."""
    trial = messages.read_messages(sample, options, lambda index: (source.full_name, index))
    if trial.events.is_empty():
        for reason in trial.unreadable.values():
            if reason.startswith(collector.NO_OWNER):
                raise EnwalkError(f"{source}: {reason}.")
        if is_guess and len(trial.unreadable) == len(sample):
            raise Unrecognised(f"{source} looks like {options.format}, but is {trial.unreadable[0]}. {_MAPPING_ADVICE}")
