"""Parse times, as people and programs write them, into microseconds since 1970. A time with no zone is UTC."""

import re
import warnings
from datetime import UTC, datetime, timedelta
from functools import partial

import polars as pl
from dateutil import parser

from graphstore.columns import DAY, is_placeholder_time
from ingest import date_order, ids

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_FIRST = r"^\d{4}\D"
# These are parsed a column at a time, each where its pattern matches. Whatever is left goes to dateutil,
# one distinct value at a time.
_COMMON_FORMATS = (
    (_YEAR_FIRST, "%Y-%m-%dT%H:%M:%SZ"),
    (_YEAR_FIRST, "%+"),
    (_YEAR_FIRST, "%Y-%m-%dT%H:%M:%S%.f"),
    (_YEAR_FIRST, "%Y-%m-%d %H:%M:%S%.f"),
    (_YEAR_FIRST, "%Y-%m-%d"),
    (r" \d{4}$", "%a %b %d %H:%M:%S %z %Y"),
    (_YEAR_FIRST, "%Y-%m-%d %H:%M"),
    (r"^\d{8}$", "%Y%m%d"),
    (r"^(19|20)\d{10}$", "%Y%m%d%H%M"),
    (r"^(19|20)\d{12}$", "%Y%m%d%H%M%S"),
)
_UNIX_TIME = (
    r"^(\d{9,10}|[3-9]\d{11}|\d{13}|\d{15,16}|\d{18,19})(\.\d+)?$"
    # With fewer digits than these, a spreadsheet has rounded the time by hours.
    r"|^1\.\d{6,}[eE]\+?0*(9|12|15|18)$"
)
_NO_TIME = rf"^({ids.NO_VALUE}|-|-1|0+|-62135596800(000)*|0{{2,4}}[-/.]00[-/.]0{{2,4}}([ T][0:.]+Z?)?)$"
"""Matches what databases and programming languages write for a time that was never set."""


def parse(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return the time of each text, and what is wrong with each that has none. A missing or unset time has neither."""
    times = pl.Series(dtype=pl.Int64).clear(len(texts))
    faults = pl.Series(dtype=pl.String).clear(len(texts))
    todo = texts.str.strip_chars().replace("", None).to_frame("text").with_row_index("row").drop_nulls()
    todo = _parse_common(todo, times)
    if len(todo):
        plain = date_order.DateColumn().rewrite(todo["text"].str.replace(r"^(-?\d+)[.,]0+$", "$1"))
        todo = _parse_common(todo.with_columns(plain).filter(~plain.str.contains(_NO_TIME)), times)
        parsed = {text: _parse_with_dateutil(text) for text in todo["text"].unique()}
        results = [parsed[text] for text in todo["text"]]
        times.scatter(todo["row"], pl.Series([time for time, _ in results], dtype=pl.Int64))
        faults.scatter(todo["row"], pl.Series([fault for _, fault in results], dtype=pl.String))
    return times.set(pl.Series(is_placeholder_time(times.fill_null(DAY).to_numpy())), None), faults


def _parse_common(todo: pl.DataFrame, times: pl.Series) -> pl.DataFrame:
    """Put the times that are in a common form into `times`, and return the rows that are still left."""
    for pattern, format in (*_COMMON_FORMATS, (_UNIX_TIME, None)):
        if todo.is_empty():
            break
        text = pl.when(pl.col("text").str.contains(pattern)).then("text")
        formatted = text.str.to_datetime(format, time_unit="us", strict=False, cache=False).dt.epoch("us")
        todo = todo.with_columns(time=formatted if format else _parse_unix_time(text))
        times.scatter(todo["row"], todo["time"])
        todo = todo.filter(pl.col("time").is_null())
    return todo


def _parse_unix_time(text: pl.Expr) -> pl.Expr:
    """Parse seconds, milliseconds, microseconds or nanoseconds since 1970. From 1973 on, the size tells the unit."""
    number = text.cast(pl.Float64, strict=False)
    scale = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).when(number < 1e17).then(1).otherwise(1e-3)
    return (number * scale).round().cast(pl.Int64)


def _parse_with_dateutil(text: str) -> tuple[int | None, str | None]:
    """Return the time that a text in any other spelling means, or else what is wrong with it. Nothing is guessed."""
    unreadable = None, "is not a time; write it as 2024-05-31T14:30:00Z"
    if ambiguous := date_order.describe_ambiguity(text):
        return None, ambiguous
    if re.fullmatch(r"[\d.,]+(?:[eE][+-]?\d+)?", text):  # dateutil would find a date in 240513.
        return unreadable
    # dateutil reads "GMT+2" with its sign reversed.
    plain = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", " ", text)
    day_first = bool(re.match(r"\d\d?\.\d\d?\.", text))
    may_be_either = not day_first and not re.search(r"^\d{4}|\d{4}-\d\d-\d\d", text)
    try:
        with warnings.catch_warnings(action="error"):  # dateutil only warns of an unknown zone.
            parse_text = partial(parser.parse, plain[:100], dayfirst=day_first, default=datetime(2000, 1, 1))
            time = parse_text()
            # A time that depends on the default lacks its year, its month or its day.
            is_partial = time != parse_text(default=datetime(2004, 3, 2))
            other_order = parse_text(dayfirst=day_first or may_be_either)
        if is_partial or len(plain) > 100:
            return unreadable
        if time != other_order:
            return None, "is ambiguous, as it could have the day or the month first; write it as 2024-05-31"
        return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1), None
    except (ValueError, ArithmeticError, Warning):
        return unreadable
