"""Read a file's ambiguous dates in one order, such as month first, which the user gives or the file shows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from msgspec import structs

from graphstore.batch import Reject
from graphstore.runtime.errors import EnwalkError
from ingest.date_order import DateColumn, describe_ambiguity
from ingest.events import MakeReject, RawEvents
from ingest.formats.options import ReadOptions


def resolve_dates(
    parts: Iterable[RawEvents], user_order: str | None, read_again: Callable[[], Iterable[RawEvents]] | None = None
) -> Iterator[RawEvents]:
    """Yield the parts of a file with the dates written as 2024-05-31 wherever their order is known.

    The date that decides a column's order may be its last. So the first ambiguous date has the whole file read once
    more, through `read_again`. Without that, as for a pipe, only the parts up to the present one are evidence.
    """
    columns = {name: DateColumn(user_order) for name in ("time", "created")}

    def observe(part: RawEvents) -> dict[str, list[str]]:
        dates = {name: column.observe(part.events[name]) for name, column in columns.items() if name in part.events}
        return {name: some for name, some in dates.items() if some}

    for part in parts:
        dates = observe(part)
        ambiguous = [(name, date) for name in dates for date in dates[name] if describe_ambiguity(date)]
        if ambiguous and read_again and not user_order:
            with suppress(EnwalkError):  # A damaged file fails at the same place when it is read to be stored.
                for other in read_again():
                    observe(other)
            read_again = None
        if dates:
            events = part.events.with_columns(columns[name].rewrite(part.events[name]) for name in dates)
            orders = {order for name, date in ambiguous for order in columns[name].meanings(date).values()}
            reject = partial(_reject_with_order, part.reject, min(orders)) if len(orders) == 1 else part.reject
            part = replace(part, events=events, as_json=None, reject=reject)
        yield part


def _reject_with_order(make_reject: MakeReject, order: str, row: int, reason: str) -> Reject:
    """Store the order of the file's dates with a reject, since a replay sees its row alone."""
    reject = make_reject(row, reason)
    options = structs.replace(ReadOptions.from_json(reject.options), dates=order)
    return structs.replace(reject, options=options.to_json())
