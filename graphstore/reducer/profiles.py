"""Folds profile events and labels into the accounts' state.

Each *source* of labels, such as a feed or a moderator, has one label for an account: the newest that it gave. The
account's own label is chosen from those.
"""

import msgspec
import numpy as np
import polars as pl

from graphstore.accounts.state import BLANK_STATE, GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import UNDATED, Array
from graphstore.reducer.locked_accounts import LockedAccounts

MODERATOR = "moderator"
"""The source, or the start of a source such as "moderator:ann", whose labels outrank every feed's."""

Sources = dict[str, tuple[int, str]]
"""The time and the label that each source last gave an account."""

_LENIENCE = {"spammer": 0, "unknown": 1, "genuine": 2}
_STATE_FIELDS = {"followers": "profile_followers", "following": "profile_following", "created": "created"}
"""The column of the account's state that holds each of these fields of a profile."""


def reduce_profiles(locked: LockedAccounts, profiles: pl.DataFrame) -> None:
    """Give each field its newest value, or at equal times the greater. A field that an event leaves out stays."""
    if profiles.is_empty():
        return
    state, rows = locked.accounts.state, locked.rows(profiles["account"])
    event_times = profiles["time"].fill_null(UNDATED).to_numpy()
    touched = np.bincount(rows, minlength=len(state)) > 0
    stored = {
        name: pl.Series(state[column].copy()).replace(BLANK_STATE[column][0], None)
        for name, column in _STATE_FIELDS.items()
    }
    values, times = {}, {}
    for name, before in {**stored, "handle": locked.accounts.handles}.items():
        before_times = locked.profile_times.field_times(name, state["profile_time"])
        values[name], times[name] = _newest(before, before_times, profiles[name], event_times, rows)

    for name, column in _STATE_FIELDS.items():
        state[column] = values[name].fill_null(BLANK_STATE[column][0]).to_numpy()
    locked.accounts.handles = values["handle"]
    state["has_profile"][touched], state["profile_digest"][touched] = True, 0

    # Features compare the counts with the account's age, so a later change of handle must not make them seem newer.
    known = {name: column.is_not_null().to_numpy() for name, column in values.items()}
    counts_time = np.maximum(times["followers"], times["following"])
    profile_time = np.where(known["followers"] | known["following"], counts_time, np.max(list(times.values()), axis=0))
    state["profile_time"][touched] = profile_time[touched]
    differs = {name: np.flatnonzero(touched & known[name] & (times[name] != profile_time)) for name in times}
    locked.profile_times.replace(touched, {name: (rows, times[name][rows]) for name, rows in differs.items()})


def _newest(
    stored: pl.Series, stored_times: Array, given: pl.Series, given_times: Array, rows: Array
) -> tuple[pl.Series, Array]:
    """Return each account's newest value of one field, and its time. `rows` has the account of each given value."""
    present = given.is_not_null().to_numpy()
    times = np.where(stored.is_null().to_numpy(), UNDATED, stored_times)
    np.maximum.at(times, rows[present], given_times[present])
    newest = np.flatnonzero(present & (given_times == times[rows]))
    if not len(newest):
        return stored, times
    candidates = pl.DataFrame({"row": rows[newest], "value": given.gather(newest)}).group_by("row").max()
    changed = candidates["row"].to_numpy()
    # A stored value with the same time competes with the given ones.
    rival = pl.when(pl.Series(stored_times[changed] == times[changed])).then(stored.gather(changed))
    return stored.clone().scatter(changed, candidates.select(pl.max_horizontal("value", rival)).to_series()), times


def reduce_labels(locked: LockedAccounts, labels: pl.DataFrame) -> None:
    """Store each source's newest label for an account, and choose the account's own label again."""
    if labels.is_empty():
        return
    labels = labels.with_columns(pl.col("time").fill_null(UNDATED), row=locked.rows(labels["account"]))
    stored = locked.sources.to_list()
    by_row: dict[int, Sources] = {}
    for row, time, label, source in labels["row", "time", "label", "source"].iter_rows():
        if row not in by_row:
            by_row[row] = msgspec.json.decode(stored[row] or "{}", type=Sources)
        by_row[row][source] = max(by_row[row].get(source, (time, label)), (time, label), key=_precedence)
    for row, sources in by_row.items():
        stored[row] = msgspec.json.encode(sources, order="sorted").decode()
    locked.sources = pl.Series(stored, dtype=pl.String)
    rows, state = list(by_row), locked.accounts.state
    state["label"][rows], state["label_time"][rows] = zip(*map(_winning_label, by_row.values()), strict=True)


def _precedence(given: tuple[int, str]) -> tuple[int, int]:
    """Return a key that sorts one source's labels by time, and at equal times puts the most lenient last."""
    return given[0], _LENIENCE[given[1]]


def _winning_label(sources: Sources) -> tuple[int, int]:
    """Return the account's label and its time. A moderator's beats a feed's, then the newest wins, then "genuine".

    The label "unknown" withdraws its own source's label and no other.
    """
    candidates = [
        (source.partition(":")[0] == MODERATOR, time, label == "genuine")
        for source, (time, label) in sources.items()
        if label != "unknown"
    ]
    if not candidates:
        return UNLABELLED, UNDATED
    _, time, genuine = max(candidates)
    return GENUINE if genuine else SPAMMER, time
