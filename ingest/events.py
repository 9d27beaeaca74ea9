"""The event model: every reader's columns of text are checked here, and become a batch or rejects."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from graphstore.batch import DELETE, ERASE, FOLLOW, LABEL, PROFILE, Batch, Reject
from graphstore.columns import DAY
from ingest import labels, times
from ingest.content import checks
from ingest.ids import NO_VALUE
from ingest.labels import LABELS

TYPES = ("tweet", "follow", "unfollow", "profile", "label", "delete", "erase")
MAX_ID_BYTES = 2_048
_NO_COUNT = rf"^\s*{NO_VALUE}?\s*$"

IDS = ("account", "id", "target", "key", "handle", "source")
FIELDS = pl.Schema(
    {
        **dict.fromkeys(("type", *IDS, "time", "created", "text", "followers", "following", "label"), pl.String),
        **dict.fromkeys(("mentions", "hashtags", "urls"), pl.String),  # between spaces, names with their @ or #
        "repost": pl.Boolean,
    }
)


@dataclass(frozen=True)
class RawEvents:
    """What a reader made of a stretch of its input."""

    events: pl.DataFrame = field(default_factory=partial(pl.DataFrame, schema={"row": pl.Int64}))
    """Some of the FIELDS, and each event's `row`. A row may give several."""
    reject: Callable[[int, str], Reject] = lambda row, reason: Reject("", row, reason, b"")
    """Makes the reject for a row, given the reason."""
    unreadable: dict[int, str] = field(default_factory=dict)
    """The rows that gave no event, and why."""
    as_json: Sequence[bytes] | None = None
    """Each row as it came, if that was an event in JSON."""
    passed: Mapping[str, int] = field(default_factory=dict)
    """How many things of each kind were understood, but are no events."""
    ignored: Sequence[str] = ()
    """The fields of these events that were not read."""


def check(unchecked: RawEvents, lists: checks.Lists) -> Batch:
    events = unchecked.events
    events = events.with_columns(pl.lit(None, kind).alias(name) for name, kind in FIELDS.items() if name not in events)
    events = _with_faults(events)
    faults = {**unchecked.unreadable, **dict(events.select("row", "fault").drop_nulls().iter_rows())}
    events = events.filter(pl.col("fault").is_null())

    def of(*types: str) -> pl.DataFrame:
        return events.filter(pl.col("type").is_in(types))

    follows = of("follow", "unfollow").rename({"account": "follower", "target": "followed"})
    return Batch(
        tweets=checks.check_content(of("tweet"), lists),
        follows=follows.with_columns(live=pl.col("type") == "follow").select(FOLLOW.names()),
        profiles=of("profile").select(PROFILE.names()),
        labels=of("label").with_columns(pl.col("source").fill_null("")).select(LABEL.names()),
        deletes=of("delete").select(DELETE.names()),
        erases=of("erase").select(ERASE.names()),
        rejects=[unchecked.reject(row, reason) for row, reason in sorted(faults.items())],
    )


def _with_faults(events: pl.DataFrame) -> pl.DataFrame:
    """The events with their times and counts read, and with the first fault of each."""
    given = {column.name for column in events if column.count()}
    events = events.with_columns(
        *(pl.col(name).str.strip_chars().str.to_lowercase() for name in given & {"type"}),
        *(labels.standard(pl.col(name)) for name in given & {"label"}),
        *(pl.when(pl.col(name) != "").then(name) for name in given.intersection(IDS)),
    )
    kind, account, target = pl.col("type"), pl.col("account"), pl.col("target")
    rules = [
        (kind.is_null(), pl.lit("type is missing")),
        (~kind.is_in(TYPES), _quoted("type", f"is not one of {', '.join(TYPES)}")),
        (account.is_null() & (kind != "delete"), pl.lit("account is missing")),
        (pl.col("id").is_null() & kind.is_in(("tweet", "delete")), pl.lit("id is missing")),
        (target.is_null() & (kind == "follow"), pl.lit("target is missing")),
        (target.is_null() & pl.col("key").is_null() & (kind == "unfollow"), pl.lit("target and key are both missing")),
        ((account == target) & kind.is_in(("follow", "unfollow")), pl.lit("an account cannot follow itself")),
        (pl.col("label").is_null() & (kind == "label"), pl.lit("label is missing")),
        (~pl.col("label").is_in(LABELS) & (kind == "label"), _quoted("label", labels.complaint(pl.col("label")))),
    ]
    for name in filter(given.__contains__, IDS):
        rules.append((pl.col(name).str.len_bytes() > MAX_ID_BYTES, pl.lit(f"{name} is over {MAX_ID_BYTES:,} bytes")))
        rules.append((pl.col(name).str.contains("\0", literal=True), pl.lit(f"{name} holds a NUL character")))

    read = {name: pl.lit(None, pl.Int64) for name in ("time", "created", "followers", "following")}
    for name in filter(given.__contains__, ("time", "created")):
        values, faults = times.parse(events[name])
        read[name] = pl.lit(values)
        rules.append((pl.lit(faults).is_not_null(), _quoted(name, pl.lit(faults))))
        rules.append((read[name] > time.time_ns() // 1000 + DAY, _quoted(name, "is over a day in the future")))
    for name in filter(given.__contains__, ("followers", "following")):
        read[name] = _count(pl.col(name))
        rules.append(
            (read[name].is_null() & ~pl.col(name).str.contains(_NO_COUNT), _quoted(name, "is not a count such as 1200"))
        )

    faulty = events.select(pl.any_horizontal(broken for broken, _ in rules)).to_series().any()
    fault = pl.coalesce(pl.when(broken).then(reason) for broken, reason in rules) if faulty else pl.lit(None, pl.String)
    return events.with_columns(**read, fault=fault)


def _quoted(name: str, complaint: str | pl.Expr) -> pl.Expr:
    complaint = pl.lit(complaint) if isinstance(complaint, str) else complaint
    return pl.concat_str(pl.lit(f'{name} "'), pl.col(name).str.head(60), pl.lit('" '), complaint)


def _count(text: pl.Expr) -> pl.Expr:
    """A whole number, which a spreadsheet may have written as 1,200 or 1.200 or 1200.0 or 1.2E+03."""
    text = text.str.strip_chars()
    grouped = text.str.contains(r"^[1-9][0-9]{0,2}([,.'’\s][0-9]{3})+$")
    digits = pl.when(grouped).then(text.str.replace_all(r"\D", "")).otherwise(text.str.replace(r"[.,]0+$", ""))
    number = digits.str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.when(number.is_between(0, 1e15) & (number == number.floor())).then(number.cast(pl.Int64, strict=False))
