"""Takes erased accounts out of a model. Their rows stay, as zeros, so that every other row keeps its number."""

from dataclasses import replace

import numpy as np
import polars as pl

from detector.model import Model
from detector.registry import files
from graphstore.columns import Array
from graphstore.records.tombstones import tombstone


def redact(model: Model, tombstones: set[str]) -> Model:
    """Return the model without the accounts that have these tombstones, or the same model if it holds none of them."""
    if model.learned is None or not tombstones:
        return model
    erased = np.fromiter((tombstone(account) in tombstones for account in model.learned.ids.to_list()), bool)
    if not erased.any():
        return model
    state = files.pack(model.learned)
    for name, per_account in state.layout.per_account.items():
        if per_account:
            state.arrays[name] = state.arrays[name].copy()
            state.arrays[name][erased] = 0
    state.ids = _blank_ids(model.learned.ids, erased).to_list()
    return replace(model, learned=files.unpack(state))


def _blank_ids(ids: pl.Series, erased: Array) -> pl.Series:
    """Replace the erased ids with ones that match no account and keep the ids sorted.

    No real id holds a NUL. So a blank is the last real id before it, a NUL and the row's number.
    """
    id, row = pl.col("id"), pl.int_range(pl.len()).cast(pl.String).str.zfill(10)
    blank = pl.lit(pl.Series(erased)) | id.str.contains("\0", literal=True)
    before = pl.when(~blank).then(id).forward_fill().fill_null("")
    return ids.to_frame("id").select(pl.when(blank).then(before + "\0" + row).otherwise(id)).to_series()
