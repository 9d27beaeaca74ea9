"""Read SNAP's twitter7 data set.

A record is a line each of T (the time), U (the author's page) and W (the text), followed by an empty line.
It has no ids, so an account is its handle in lower case, and a tweet is known by its time and text.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from graphstore.batch import Reject
from graphstore.columns import hashes
from ingest import times
from ingest.events import RawEvents
from ingest.files import scrubbing
from ingest.files.lines import MAX_LINE_BYTES, Block
from ingest.formats.options import ReadOptions

_RECORD = re.compile(rb"T[\t ]+\d[^\r\n]*+\s+U[\t ]+https?://")
_START = re.compile(rb"\s*(?:(?:total number: ?)?\d+\s+)?(?:[TUW][\t ][^\r\n]*+\s+){0,3}" + _RECORD.pattern)
_AUTHOR = r"^U[\t ]+https?://[^/\s]+/(?:#!/)?([^/\s]+)/?\s*$"
_NO_TEXT = "No Post Title"
_MAX_RECORD_LINES = 1_000


def recognise(head: bytes, options: ReadOptions) -> bool:
    """Tell whether a file starts with a record or, if the user has named this data set, has one near its start."""
    if options.format in ("twitter7", "kwak"):
        return _RECORD.search(head, 0, 2**14) is not None
    return options.format is None and _START.match(head) is not None


def read(blocks: Iterable[Block], source: str, options: ReadOptions) -> Iterator[RawEvents]:
    """Yield the tweets in the blocks. The last record of each block waits for the next, in which it may go on."""
    pending = Block(1, [])
    for block in chain(blocks, [None]):
        joined = Block(block.first - len(pending.lines), pending.lines + block.lines) if block else pending
        used = _last_record_start(joined.lines) if block else len(joined.lines)
        pending = Block(joined.first + used, joined.lines[used:])
        if used:
            yield _read_records(Block(joined.first, joined.lines[:used]), source)


def _last_record_start(lines: list[bytes]) -> int:
    """Return the index of the line at which the last record starts."""
    for row in range(len(lines) - 2, max(-1, len(lines) - _MAX_RECORD_LINES), -1):
        if _RECORD.match(b"\n".join(lines[row : row + 2])):
            return row
    return max(0, len(lines) - 2) if len(lines) > _MAX_RECORD_LINES else 0


def _read_records(block: Block, source: str) -> RawEvents:
    """Return the tweets in a block of complete records. A record's row is the index of its first line."""
    lines, not_text = block.decode()
    line, row = pl.col("line"), pl.col("row")
    # The number of records may stand at the top of a file.
    is_count = line.str.starts_with("total number:") | (row + block.first == 1) & line.str.contains(r"^\d+\s*$")
    lines = lines.filter((line.str.strip_chars() != "") & ~is_count | row.is_in(list(not_text)))
    lines = lines.with_columns(is_time=line.str.contains(r"^T[\t ]+\d"), is_author=line.str.contains(r"^U[\t ]+http"))
    is_time, is_author, after_gap = pl.col("is_time"), pl.col("is_author"), row.diff().ne_missing(1)
    # Text may run over several lines, and one of those may start with a T. A record that is cut short starts one too.
    starts = line.str.starts_with("T") & is_author.shift(-1, fill_value=False)
    starts |= after_gap & (is_time | is_author & ~is_time.shift(fill_value=False))
    lines = lines.with_columns(record=pl.when(starts).then(row).forward_fill().fill_null(0))
    # Each record's first line gets the next two beside it. `last` tells whether they are still of the same record.
    first = lines.with_columns(author=line.shift(-1), words=line.shift(-2), last=pl.col("record").shift(-2))
    first = first.filter(pl.col("record").is_first_distinct())

    has_words = (pl.col("last") == pl.col("record")) & pl.col("words").str.contains(r"^W(?:[\t ]|$)")
    records = first.select(
        row="record",
        time=pl.when(is_time).then(line.str.slice(2)),
        account=pl.col("author").str.extract(_AUTHOR).str.to_lowercase(),
        text=pl.when(has_words).then(pl.col("words").str.slice(2)),
    )
    # The lines after a record's third continue its text.
    continued = lines.filter(pl.col("record") == pl.col("record").shift(3))
    if len(continued):
        continued = continued.group_by(row="record").agg(line.str.join("\n"))
        records = records.join(continued, on="row", how="left", maintain_order="left")
        records = records.with_columns(text=pl.col("text") + ("\n" + line).fill_null("")).drop("line")

    broken = records.filter(pl.any_horizontal(pl.all().is_null()))["row"]
    unreadable = dict.fromkeys(broken, "not a record of the lines T, U and W")
    unreadable |= {start: not_text[at] for at, start in lines.filter(row.is_in(list(not_text)))["row", "record"].rows()}
    ends = records["row"].shift(-1, fill_value=len(block.lines))

    def reject(start: int, reason: str) -> Reject:
        payload = b"\n".join(block.lines[start : ends[records["row"].search_sorted(start)]]).strip()
        payload = scrubbing.scrub_message(payload[: MAX_LINE_BYTES + 1]) if start in unreadable else payload
        return Reject(source, block.first + start, reason, payload, options=ReadOptions(format="twitter7").to_json())

    text = pl.col("text").str.strip_chars().str.replace_many({"&lt;": "<", "&gt;": ">", "&amp;": "&"})
    tweets = records.filter(~row.is_in(list(unreadable))).with_columns(pl.col("time").str.strip_chars(), text)
    ids = pl.Series(hashes(_canonical_times(tweets["time"]) + tweets["text"])).cast(pl.String)
    tweets = tweets.with_columns(pl.col("text").replace(_NO_TEXT, None), type=pl.lit("tweet"), id=ids)
    return RawEvents(tweets, reject, unreadable)


def _canonical_times(texts: pl.Series) -> pl.Series:
    """Return times as the data set writes them, so that a tweet's id does not depend on how its time was spelled."""
    rows = (~texts.str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$")).arg_true()
    canonical = times.parse(texts.gather(rows))[0].cast(pl.Datetime("us")).dt.strftime("%Y-%m-%d %H:%M:%S")
    return texts.clone().scatter(rows, canonical.fill_null(texts.gather(rows)))
