"""Tell whether a date such as 01/02/2024 has its day, its month or its year first, from the others in its column."""

import re
from contextlib import suppress
from datetime import date, timedelta

import polars as pl

ORDERS = {"day-first": (2, 1, 0), "month-first": (2, 0, 1), "year-first": (0, 1, 2)}
"""For each order, the positions of the year, the month and the day."""

_DATE = r"(?:^|\s)([0-9]{1,2}[-/.][0-9]{1,2}[-/.](?:[0-9]{4}|[0-9]{2}))(?:[\sT,]|$)"
"""Finds a date that does not start with a year of four digits."""


class DateColumn:
    """Collects what the dates of one column show about their order.

    Dates of one *layout*, which is their separator and the length of their last part, are taken to have one writer, and
    so one order. An order that the user gives outranks the evidence.
    """

    def __init__(self, user_order: str | None = None) -> None:
        self._user_order = user_order
        self._possible_orders: dict[tuple[str, int], set[str]] = {}

    def observe(self, times: pl.Series) -> list[str]:
        """Rule out the orders in which some of these times cannot be read, and return the distinct dates in them."""
        dates = _distinct_dates(times)
        for text in dates:
            if orders := set(_readings(text)):
                self._possible_orders.setdefault(_layout(text), orders).intersection_update(orders)
        return dates

    def meanings(self, text: str) -> dict[date, str]:
        """Return each day that a date may still mean, with an order that reads it so."""
        readings = _readings(text)
        if self._user_order in readings:
            return {readings[self._user_order]: self._user_order}
        orders = self._possible_orders.get(_layout(text), set()).intersection(readings) or set(readings)
        if "." in text and "day-first" in orders:  # That is the custom wherever dates are written with dots.
            orders = {"day-first"}
        return {readings[order]: order for order in sorted(orders)}

    def rewrite(self, times: pl.Series) -> pl.Series:
        """Return the times with each date that has only one meaning written as 2024-05-31."""
        meanings = {text: self.meanings(text) for text in _distinct_dates(times)}
        iso_dates = {text: str(min(days)) for text, days in meanings.items() if len(days) == 1}
        if not iso_dates:
            return times
        time = pl.col("time")
        found = time.str.extract(_DATE)
        around = time.str.splitn(found, 2).struct
        rewritten = pl.concat_str(around[0], found.replace_strict(iso_dates, default=None), around[1])
        return times.to_frame("time").select(pl.coalesce(rewritten, time)).to_series().alias(times.name)


def describe_ambiguity(time: str) -> str | None:
    """Say which option would decide the date in a time, or return None if it has no date with several meanings."""
    match = re.search(_DATE, time)
    orders = sorted(DateColumn().meanings(match[1]).values()) if match else []
    if len(orders) < 2:
        return None
    firsts = " or ".join(f"the {order.removesuffix('-first')}" for order in orders)
    options = " or ".join(f"--dates {order}" for order in orders)
    return f"is ambiguous, as it could have {firsts} first; write it as 2024-05-31, or give {options}"


def _distinct_dates(times: pl.Series) -> list[str]:
    return times.filter(times.str.contains(_DATE)).str.extract(_DATE).unique().to_list()


def _layout(text: str) -> tuple[str, int]:
    """Return a date's separator, and the number of digits in its last part."""
    return text.lstrip("0123456789")[0], len(re.split("[-/.]", text)[-1])


def _readings(text: str) -> dict[str, date]:
    """Return the day that each order makes of a date, for the orders that make one."""
    parts, readings = re.split("[-/.]", text), {}
    for order, positions in ORDERS.items():
        year, month, day = (parts[at] for at in positions)
        if len(year) == 1 or len(day) > 2:
            continue
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        with suppress(ValueError):
            readings[order] = date(century + int(year), int(month), int(day))
    # 31/05/24 is no date in 2031, since an event cannot lie in the future.
    past = {order: day for order, day in readings.items() if day <= date.today() + timedelta(days=2)}
    return past or readings
