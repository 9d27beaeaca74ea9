"""A model without the accounts that were erased. Their rows stay, blank, so that every other row keeps its number."""

from dataclasses import replace

import numpy as np
import polars as pl

from detector.features.neighbours import Table
from detector.model import Learned, Model
from graphstore.columns import Array
from graphstore.records.tombstones import tombstone


def redact(model: Model, tombstones: set[str]) -> Model:
    """The same model if it holds none of them."""
    if model.learned is None or not tombstones:
        return model
    gone = np.fromiter((tombstone(account) in tombstones for account in model.learned.ids.to_list()), bool)
    if not gone.any():
        return model
    learned = replace(_blanked(model.learned, gone), ids=_nameless(model.learned.ids, gone))
    return replace(model, learned=learned)


def _nameless(ids: pl.Series, gone: Array) -> pl.Series:
    """No id holds a NUL. So the last id before a blank row, a NUL and the row's number match nobody, and sort in place."""
    id, row = pl.col("id"), pl.int_range(pl.len()).cast(pl.String).str.zfill(10)
    blank = pl.lit(pl.Series(gone)) | id.str.contains("\0", literal=True)
    before = pl.when(~blank).then(id).forward_fill().fill_null("")
    return ids.to_frame("id").select(pl.when(blank).then(before + "\0" + row).otherwise(id)).to_series()


def _blanked(learned: Learned, gone: Array) -> Learned:
    """With zeros at these rows of every array that has a row for each account."""

    def rows(values: Array) -> Array:
        values = values.copy()
        values[gone] = 0
        return values

    def table(whole: Table) -> Table:
        return Table(whole.names, rows(whole.values))

    stack, frozen, circles = learned.stack, learned.stack.frozen, learned.stack.frozen.circles
    circles = circles and replace(circles, habits=table(circles.habits), start=rows(circles.start))
    frozen = replace(frozen, vectors=rows(frozen.vectors), surroundings=table(frozen.surroundings), circles=circles)
    members = [replace(member, labels=table(member.labels)) for member in stack.members]
    work = learned.warm_start
    work = work and replace(work, contexts=rows(work.contexts), activity=rows(work.activity))
    stack = replace(stack, frozen=frozen, members=members)
    return replace(learned, folds=rows(learned.folds), stack=stack, warm_start=work)
