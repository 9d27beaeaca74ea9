"""A model without the accounts that were erased. Their rows stay, blank, so that every other row keeps its number."""

import dataclasses
from typing import Any

import numpy as np
import polars as pl

from detector.circles import Lexicon
from detector.learners import Kernel, Linear
from detector.model import Model
from detector.thresholds import HeldOut
from graphstore.columns import Array
from graphstore.reducer.erasure import tombstone

_NOT_BY_ACCOUNT = (HeldOut, Kernel, Lexicon, Linear)
"""Their arrays name no account, and may be as long as the graph by chance."""


def without(model: Model, tombstones: set[str]) -> Model:
    """The same model if it holds none of them."""
    if model.learned is None or not tombstones:
        return model
    gone = np.fromiter((tombstone(account) in tombstones for account in model.learned.ids.to_list()), bool)
    if not gone.any():
        return model
    learned = dataclasses.replace(_blanked(model.learned, gone), ids=_nameless(model.learned.ids, gone))
    return dataclasses.replace(model, learned=learned)


def _nameless(ids: pl.Series, gone: Array) -> pl.Series:
    """No id holds a NUL. So the last id before a blank row, a NUL and the row's number match nobody, and sort in place."""
    id, row = pl.col("id"), pl.int_range(pl.len()).cast(pl.String).str.zfill(10)
    blank = pl.lit(pl.Series(gone)) | id.str.contains("\0", literal=True)
    before = pl.when(~blank).then(id).forward_fill().fill_null("")
    return ids.to_frame("id").select(pl.when(blank).then(before + "\0" + row).otherwise(id)).to_series()


def _blanked(part: Any, gone: Array) -> Any:
    """With zeros at these rows of every array, at any depth, that has a row for each account."""
    if isinstance(part, np.ndarray) and len(gone) in part.shape:
        part = part.copy()
        np.moveaxis(part, part.shape.index(len(gone)), 0)[gone] = 0
    elif type(part) in (list, tuple):
        return type(part)(_blanked(each, gone) for each in part)
    elif isinstance(part, dict):
        return {name: _blanked(each, gone) for name, each in part.items()}
    elif dataclasses.is_dataclass(part) and not isinstance(part, (type, *_NOT_BY_ACCOUNT)):
        fields = (field.name for field in dataclasses.fields(part) if field.init)
        return dataclasses.replace(part, **{name: _blanked(getattr(part, name), gone) for name in fields})
    return part
