"""Define the fields of an event, and check the columns of text that a reader gives, making a batch and rejects."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from graphstore.batch import DELETE, ERASE, FOLLOW, LABEL, PROFILE, Batch, Reject
from graphstore.columns import DAY
from ingest import ids, labels, times
from ingest.content import checks

TYPES = ("tweet", "follow", "unfollow", "profile", "label", "delete", "erase")
MAX_ID_BYTES = 2_048
_NO_COUNT = rf"^\s*{ids.NO_VALUE}?\s*$"

ID_FIELDS = ("account", "id", "target", "key", "handle", "source")
LIST_PREFIXES = {"mentions": "@", "hashtags": "#", "urls": ""}
"""These fields hold lists, as text with spaces between the items. Each item starts with its field's prefix."""
_TEXT_FIELDS = ("type", *ID_FIELDS, "time", "created", "text", "followers", "following", "label", *LIST_PREFIXES)
FIELDS = pl.Schema({**dict.fromkeys(_TEXT_FIELDS, pl.String), "repost": pl.Boolean})
"""The fields of an event, as readers hand them over."""

EVENT_TYPE = pl.col("type").str.strip_chars().str.to_lowercase()
"""The type of a raw event, whatever its case and the spaces around it."""

MakeReject = Callable[[int, str], Reject]
"""Returns the reject for a row, given the row's number and the reason."""


@dataclass(frozen=True)
class RawEvents:
    """Holds the events that a reader found in one part of its input, as text that has not been checked."""

    events: pl.DataFrame = field(default_factory=partial(pl.DataFrame, schema={"row": pl.Int64}))
    """Some of the FIELDS, and the `row` of the input that each event came from. A row may give several events."""
    reject: MakeReject = lambda row, reason: Reject("", row, reason, b"")
    unreadable: dict[int, str] = field(default_factory=dict)
    """The rows that gave no event, and why."""
    as_json: Sequence[bytes] | None = None
    """The original text of each row, if the rows were our own events in JSON and are unchanged."""
    non_events: Mapping[str, int] = field(default_factory=dict)
    """How many things of each kind, such as likes, were understood but are no events."""
    ignored: Sequence[str] = ()
    """The fields of these events that were not read."""


def check_events(raw: RawEvents, lists: checks.Lists) -> Batch:
    """Return a batch of the valid events, with tweets checked against the lists, and a reject for each other row."""
    missing = [pl.lit(None, dtype).alias(name) for name, dtype in FIELDS.items() if name not in raw.events]
    events = _parse_and_validate(raw.events.with_columns(missing))
    faults = {**raw.unreadable, **dict(events.select("row", "fault").drop_nulls().iter_rows())}
    events = events.filter(pl.col("fault").is_null())

    def of_type(*types: str) -> pl.DataFrame:
        return events.filter(pl.col("type").is_in(types))

    follows = of_type("follow", "unfollow").rename({"account": "follower", "target": "followed"})
    return Batch(
        tweets=checks.check_content(of_type("tweet"), lists),
        follows=follows.with_columns(live=pl.col("type") == "follow").select(FOLLOW.names()),
        profiles=of_type("profile").select(PROFILE.names()),
        labels=of_type("label").with_columns(pl.col("source").fill_null("")).select(LABEL.names()),
        deletes=of_type("delete").select(DELETE.names()),
        erases=of_type("erase").select(ERASE.names()),
        rejects=[raw.reject(row, reason) for row, reason in sorted(faults.items())],
    )


def _parse_and_validate(events: pl.DataFrame) -> pl.DataFrame:
    """Parse the times and counts of events, and add a column `fault` with the first rule that each event breaks."""
    present = {column.name for column in events if column.count()}
    events = events.with_columns(
        *([EVENT_TYPE] if "type" in present else []),
        *(labels.normalise(pl.col(name)) for name in present & {"label"}),
        *(pl.when(pl.col(name) != "").then(name) for name in present.intersection(ID_FIELDS)),
    )
    type, account, target, label = pl.col("type"), pl.col("account"), pl.col("target"), pl.col("label")
    rules = [
        (type.is_null(), pl.lit("type is missing")),
        (~type.is_in(TYPES), _reason("type", f"is not one of {', '.join(TYPES)}")),
        (account.is_null() & (type != "delete"), pl.lit("account is missing")),
        (pl.col("id").is_null() & type.is_in(("tweet", "delete")), pl.lit("id is missing")),
        (target.is_null() & (type == "follow"), pl.lit("target is missing")),
        (target.is_null() & pl.col("key").is_null() & (type == "unfollow"), pl.lit("target and key are both missing")),
        ((account == target) & type.is_in(("follow", "unfollow")), pl.lit("an account cannot follow itself")),
        (label.is_null() & (type == "label"), pl.lit("label is missing")),
        (~label.is_in(labels.LABELS) & (type == "label"), _reason("label", labels.describe_error(label))),
    ]
    for name in filter(present.__contains__, ID_FIELDS):
        rules.append((pl.col(name).str.len_bytes() > MAX_ID_BYTES, pl.lit(f"{name} is over {MAX_ID_BYTES:,} bytes")))
        rules.append((pl.col(name).str.contains("\0", literal=True), pl.lit(f"{name} holds a NUL character")))

    parsed = {name: pl.lit(None, pl.Int64) for name in ("time", "created", "followers", "following")}
    for name in filter(present.__contains__, ("time", "created")):
        values, faults = times.parse(events[name])
        parsed[name] = pl.lit(values)
        rules.append((pl.lit(faults).is_not_null(), _reason(name, pl.lit(faults))))
        rules.append((parsed[name] > time.time_ns() // 1000 + DAY, _reason(name, "is over a day in the future")))
    for name in filter(present.__contains__, ("followers", "following")):
        parsed[name] = _parse_count(pl.col(name))
        is_invalid = parsed[name].is_null() & ~pl.col(name).str.contains(_NO_COUNT)
        rules.append((is_invalid, _reason(name, "is not a count such as 1200")))

    # Making the reasons is slow, so it is done only if some rule is broken.
    has_faults = events.select(pl.any_horizontal(is_broken for is_broken, _ in rules)).to_series().any()
    fault = pl.coalesce(pl.when(is_broken).then(reason) for is_broken, reason in rules)
    return events.with_columns(**parsed, fault=fault if has_faults else pl.lit(None, pl.String))


def _reason(name: str, problem: str | pl.Expr) -> pl.Expr:
    """Return a reason that quotes the start of a field's value, and then says what is wrong with it."""
    return f'{name} "' + pl.col(name).str.head(60) + '" ' + problem


def _parse_count(text: pl.Expr) -> pl.Expr:
    """Parse a whole number, which a spreadsheet may have written as 1,200 or 1.200 or 1200.0 or 1.2E+03."""
    text = text.str.strip_chars()
    grouped = text.str.contains(r"^[1-9][0-9]{0,2}([,.'’\s][0-9]{3})+$")
    digits = pl.when(grouped).then(text.str.replace_all(r"\D", "")).otherwise(text.str.replace(r"[.,]0+$", ""))
    number = digits.str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.when(number.is_between(0, 1e15) & (number == number.floor())).then(number.cast(pl.Int64, strict=False))
