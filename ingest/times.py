"""Times as people and programs write them, into microseconds since 1970. A time with no zone is UTC."""

import re
import warnings
from datetime import UTC, datetime, timedelta

import polars as pl

from graphstore.columns import DAY, is_unset
from ingest import date_order
from ingest.ids import NO_VALUE

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_FIRST = r"^\d{4}\D"
# Read a column at a time. Whatever is left goes to dateutil, one distinct value at a time.
_COMMON = (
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
_SINCE_1970 = (
    r"^(\d{9,10}|[3-9]\d{11}|\d{13}|\d{15,16}|\d{18,19})(\.\d+)?$"
    # With fewer digits than these, a spreadsheet has rounded the time by hours.
    r"|^1\.\d{6,}[eE]\+?0*(9|12|15|18)$"
)
_NO_TIME = rf"^({NO_VALUE}|-|-1|0+|-62135596800(000)*|0{{2,4}}[-/.]00[-/.]0{{2,4}}([ T][0:.]+Z?)?)$"
"""What databases and programming languages write for a time that was never set."""


def parse(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The time of each text, and what is wrong with each that has none. A missing or unset time has neither."""
    times = pl.Series(dtype=pl.Int64).clear(len(texts))
    faults = pl.Series(dtype=pl.String).clear(len(texts))
    left = texts.str.strip_chars().replace("", None).to_frame("text").with_row_index("row").drop_nulls()
    left = _read_common(left, times)
    if len(left):
        plain = date_order.rewritten(left["text"].str.replace(r"^(-?\d+)[.,]0+$", "$1"), {})
        left = _read_common(left.with_columns(plain).filter(~plain.str.contains(_NO_TIME)), times)
        read = {text: _spelled(text) for text in left["text"].unique()}
        found = [read[text] for text in left["text"]]
        times.scatter(left["row"], pl.Series([time for time, _ in found], dtype=pl.Int64))
        faults.scatter(left["row"], pl.Series([fault for _, fault in found], dtype=pl.String))
    return times.set(pl.Series(is_unset(times.fill_null(DAY).to_numpy())), None), faults


def _read_common(left: pl.DataFrame, times: pl.Series) -> pl.DataFrame:
    """Put the times that are in a common form into `times`, and return the rows that are still left."""
    for shape, form in (*_COMMON, (_SINCE_1970, None)):
        if left.is_empty():
            break
        text = pl.when(pl.col("text").str.contains(shape)).then("text")
        left = left.with_columns(time=_formatted(text, form) if form else _since_1970(text))
        times.scatter(left["row"], left["time"])
        left = left.filter(pl.col("time").is_null())
    return left


def _formatted(text: pl.Expr, form: str) -> pl.Expr:
    return text.str.to_datetime(form, time_unit="us", strict=False, cache=False).dt.epoch("us")


def _since_1970(text: pl.Expr) -> pl.Expr:
    """Seconds, milliseconds, microseconds or nanoseconds: since 1973, the number of digits tells which."""
    number = text.cast(pl.Float64, strict=False)
    scale = pl.when(number < 1e11).then(1e6).when(number < 1e14).then(1e3).when(number < 1e17).then(1).otherwise(1e-3)
    return (number * scale).round().cast(pl.Int64)


def _spelled(text: str) -> tuple[int | None, str | None]:
    from dateutil import parser

    unreadable = None, "is not a time; write it as 2024-05-31T14:30:00Z"
    if ambiguous := date_order.complaint(text):
        return None, ambiguous
    if re.fullmatch(r"[\d.,]+(?:[eE][+-]?\d+)?", text):  # dateutil would find a date in 240513
        return unreadable
    # dateutil reads "GMT+2" with its sign reversed.
    plain = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", " ", text)
    day_first = bool(re.match(r"\d\d?\.\d\d?\.", text))
    may_be_either = not day_first and not re.search(r"^\d{4}|\d{4}-\d\d-\d\d", text)
    try:
        with warnings.catch_warnings(action="error"):  # an unknown zone is only a warning there
            one, filled_otherwise, other_order = (
                parser.parse(plain[:100], dayfirst=order, default=datetime(*default))
                for order, default in (
                    (day_first, (2000, 1, 1)),
                    (day_first, (2004, 3, 2)),
                    (day_first or may_be_either, (2000, 1, 1)),
                )
            )
        if one != filled_otherwise or len(plain) > 100:
            return unreadable
        if one != other_order:
            return None, "is ambiguous, as it could have the day or the month first; write it as 2024-05-31"
        return (one.replace(tzinfo=one.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1), None
    except (ValueError, ArithmeticError, Warning):
        return unreadable
