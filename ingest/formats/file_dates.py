"""Reads the dates of a whole file in one order, such as month first, which the user gives or the file shows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from msgspec import json, structs

from graphstore.batch import Reject
from graphstore.runtime.errors import EnwalkError
from ingest import date_order
from ingest.date_order import Evidence
from ingest.events import RawEvents
from ingest.formats.options import ReadOptions

_COLUMNS = ("time", "created")


def settled(
    parts: Iterable[RawEvents], given: str | None, read_again: Callable[[], Iterable[RawEvents]] | None = None
) -> Iterator[RawEvents]:
    """Yield the parts of a file with the dates written as 2024-05-31 wherever their order is known.

    The date that settles a column may be its last. So the first date that needs settling has the whole file read once
    more, through `read_again`. Without that, as for a pipe, only the parts up to the present one are evidence.
    """
    evidence: dict[str, Evidence] = {name: {} for name in _COLUMNS}
    for part in parts:
        dates = _note(part, evidence)
        if not dates:
            yield part
            continue
        if read_again and not given and any(date_order.complaint(each) for some in dates.values() for each in some):
            with suppress(EnwalkError):  # a damaged file fails at the same place when it is read in earnest
                for other in read_again():
                    _note(other, evidence)
            read_again = None
        yield _rewritten(part, dates, evidence, given)


def _note(part: RawEvents, evidence: dict[str, Evidence]) -> dict[str, list[str]]:
    """Add a part's dates to the evidence, and return them by column."""
    dates = {name: date_order.dates_in(part.events[name]) for name in _COLUMNS if name in part.events}
    evidence |= {name: date_order.narrowed(evidence[name], some) for name, some in dates.items()}
    return {name: some for name, some in dates.items() if some}


def _rewritten(
    part: RawEvents, dates: dict[str, list[str]], evidence: dict[str, Evidence], given: str | None
) -> RawEvents:
    columns = [date_order.rewritten(part.events[name], evidence[name], given) for name in dates]
    orders = {
        order
        for name, some in dates.items()
        for written in filter(date_order.complaint, some)
        for order in date_order.orders_of(written, evidence[name], given).values()
    }

    def reject(row: int, reason: str) -> Reject:
        """Keep the order with the reject, since a replay sees its row alone."""
        kept = part.reject(row, reason)
        options = json.decode(kept.options or "{}", type=ReadOptions)
        return structs.replace(kept, options=structs.replace(options, dates=min(orders)).kept())

    events = part.events.with_columns(columns)
    return replace(part, events=events, as_json=None, reject=reject if len(orders) == 1 else part.reject)
