"""Lays out the pages' bar charts in percent of their box, so that they fit any width and their text keeps its size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from enwalk.review.evidence import Day, Point
from enwalk.review.overview import Flagged, Rate
from enwalk.web import formatting

_MAX_BARS = 90
_MIN_BARS = 14


@dataclass(frozen=True)
class Bar:
    """Describes one bar of a chart."""

    x: float
    width: float
    parts: list[tuple[float, float]]
    """The top and the height of each series, stacked."""
    title: str


@dataclass(frozen=True)
class Bars:
    """Describes a bar chart, with its highest value and the names of its first and last columns."""

    bars: list[Bar]
    most: float
    first: str
    last: str
    unit: str
    series: Sequence[str]


def activity_chart(days: list[Day]) -> Bars:
    """Chart an account's tweets and follows by day."""
    return _by_day([(each.day, (each.tweets, each.follows)) for each in days], ("tweets", "follows"))


def flagged_chart(days: list[Flagged]) -> Bars:
    """Chart the alerts and the queued accounts by day."""
    return _by_day([(each.day, (each.sent, each.queued)) for each in days], ("alerts", "to review"))


def scores_chart(points: list[Point]) -> Bars:
    """Chart an account's scores."""
    return _bars([(formatting.day(each.time), (100 * each.score,)) for each in points], ("percent",), "percent")


def ingest_chart(rates: list[Rate]) -> Bars:
    """Chart the rate at which events were stored."""
    return _bars([(f"{each.time:%H:%M} UTC", (each.per_minute,)) for each in rates], ("a minute",), "a minute")


def _bars(columns: Sequence[tuple[str, Sequence[float]]], series: Sequence[str], unit: str) -> Bars:
    """Lay out a chart from each column's name and its value in each series."""
    most, width = max(sum(values) for _, values in columns) or 1, 100 / len(columns)
    drawn = [
        Bar(
            round((place + 0.12) * width, 2),
            round(0.76 * width, 2),
            [(100 - 100 * sum(values[: n + 1]) / most, 100 * value / most) for n, value in enumerate(values)],
            f"{name}: " + ", ".join(f"{formatting.number(v)} {each}" for v, each in zip(values, series, strict=True)),
        )
        for place, (name, values) in enumerate(columns)
    ]
    return Bars(drawn, most, columns[0][0], columns[-1][0], unit, series)


def _by_day(days: Sequence[tuple[date, Sequence[float]]], series: Sequence[str]) -> Bars:
    """Chart the days up to the last of these. Missing days are empty, and a long span has several days to a bar."""
    last = days[-1][0]
    span = min(max((last - days[0][0]).days + 1, _MIN_BARS), last.toordinal())
    step = -(-span // _MAX_BARS)
    sums = [[0.0] * len(series) for _ in range(-(-span // step))]
    first = last - timedelta(span - 1)
    for day, values in days:
        place = (day - first).days // step
        sums[place] = [total + value for total, value in zip(sums[place], values, strict=True)]
    columns = [(formatting.day(first + timedelta(place * step)), values) for place, values in enumerate(sums)]
    return replace(_bars(columns, series, "a day" if step == 1 else f"in {step} days"), last=formatting.day(last))
