"""Tells whether a date such as 01/02/2024 has its day, its month or its year first, from the others in its column."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta

import polars as pl

ORDERS = ("day-first", "month-first", "year-first")

Layout = tuple[str, int]
"""A date's separator, and the number of digits in its last part. Dates of one layout have the same writer."""
Evidence = Mapping[Layout, frozenset[str]]
"""For each layout in a column, the orders in which all of its dates can be read."""

_DATE = r"(?:^|\s)([0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2}))(?:[\sT,]|$)"
_PLACES = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
"""Where each order has the year, the month and the day."""


def dates_in(texts: pl.Series) -> list[str]:
    """Return the distinct dates in these times that do not start with a year of four digits."""
    return texts.filter(texts.str.contains(_DATE)).str.extract(_DATE).unique().to_list()


def narrowed(evidence: Evidence, dates: list[str]) -> Evidence:
    """Return what is known of a column once these dates in it have been seen too."""
    known = dict(evidence)
    for written in dates:
        if orders := frozenset(_readings(written)):
            known[_layout(written)] = known.get(_layout(written), orders) & orders
    return known


def orders_of(written: str, evidence: Evidence, given: str | None = None) -> dict[date, str]:
    """Return each day that a date may still mean, with an order that reads it so. `given` is the user's order."""
    readings = _readings(written)
    if given in readings:
        return {readings[given]: given}
    orders = evidence.get(_layout(written), frozenset()).intersection(readings) or frozenset(readings)
    if "." in written and "day-first" in orders:  # the custom wherever dates are written with dots
        return {readings["day-first"]: "day-first"}
    return {readings[order]: order for order in sorted(orders)}


def rewritten(texts: pl.Series, evidence: Evidence, given: str | None = None) -> pl.Series:
    """Return the times with each date that has only one meaning written as 2024-05-31."""
    meanings = {written: orders_of(written, evidence, given) for written in dates_in(texts)}
    settled = {written: str(next(iter(days))) for written, days in meanings.items() if len(days) == 1}
    if not settled:
        return texts
    text = pl.col("text")
    written = text.str.extract(_DATE)
    parts = text.str.splitn(written, 2).struct
    standard = pl.concat_str(parts[0], written.replace_strict(settled, default=None), parts[1])
    return texts.to_frame("text").select(pl.coalesce(standard, text)).to_series().alias(texts.name)


def complaint(text: str) -> str | None:
    """Say which option would settle the date in a time, or return None if it has no date of several meanings."""
    found = re.search(_DATE, text)
    orders = sorted(orders_of(found[1], {}).values()) if found else []
    if len(orders) < 2:
        return None
    firsts = " or ".join(f"the {order.removesuffix('-first')}" for order in orders)
    options = " or ".join(f"--dates {order}" for order in orders)
    return f"is ambiguous, as it could have {firsts} first; write it as 2024-05-31, or give {options}"


def _layout(written: str) -> Layout:
    separator = written.lstrip("0123456789")[0]
    return separator, len(re.split("[-/.]", written)[-1])


def _readings(written: str) -> dict[str, date]:
    """Return the day that each order makes of a date, for the orders that make one."""
    parts, readings = re.split("[-/.]", written), {}
    for order, places in _PLACES.items():
        year, month, day = (parts[place] for place in places)
        if len(year) == 1 or len(day) > 2:
            continue
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        with suppress(ValueError):
            readings[order] = date(century + int(year), int(month), int(day))
    # 31/05/24 is no date in 2031, since an event cannot lie in the future.
    past = {order: day for order, day in readings.items() if day <= date.today() + timedelta(days=2)}
    return past or readings
