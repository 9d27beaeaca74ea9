"""Events that a user's request makes about some accounts. They pass the same checks as any others."""

import polars as pl

from graphstore.batch import Batch, Reject
from graphstore.runtime.errors import EnwalkError
from ingest.content.checks import Lists
from ingest.events import RawEvents, check


def about(ids: pl.Series, done: str, **fields: str | pl.Series) -> Batch:
    """One for each id, or none if any is wrong."""
    events = ids.to_frame("account").with_row_index("row")
    events = events.with_columns(**{name: pl.lit(value) for name, value in fields.items()})
    batch = check(RawEvents(events, lambda row, reason: Reject("", row, reason, b"")), Lists())
    for reject in batch.rejects:
        raise EnwalkError(f"Nothing was {done}, because id number {reject.position + 1} is wrong: {reject.reason}.")
    return batch
