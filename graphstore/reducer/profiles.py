"""Profiles and labels: what others say of an account."""

import msgspec
import numpy as np
import polars as pl

from graphstore.accounts.state import BLANK, GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import UNDATED, Array
from graphstore.reducer.locked_accounts import LockedAccounts

MODERATOR = "moderator"
"""The source, or the start of a source such as "moderator:ann", whose labels outrank every feed's."""

Sources = dict[str, tuple[int, str]]

_LENIENCE = {"spammer": 0, "unknown": 1, "genuine": 2}
_NUMBERS = {"followers": "profile_followers", "following": "profile_following", "created": "created"}
"""The column of the account's state that holds each of these fields of a profile."""


def reduce_profiles(claim: LockedAccounts, profiles: pl.DataFrame) -> None:
    """Give each field its newest value. A field that an event leaves out stays, and a tie goes to the greater value."""
    if profiles.is_empty():
        return
    state, rows = claim.accounts.state, claim.rows(profiles["account"])
    event_times = profiles["time"].fill_null(UNDATED).to_numpy()
    touched = np.bincount(rows, minlength=len(state)) > 0
    stored = {
        name: pl.Series(state[column].copy()).replace(BLANK[column][0], None) for name, column in _NUMBERS.items()
    }
    values, times = {}, {}
    for name, before in {**stored, "handle": claim.accounts.handles}.items():
        since = claim.profile_times.of(name, state["profile_time"])
        values[name], times[name] = _newest(before, since, profiles[name], event_times, rows)

    for name, column in _NUMBERS.items():
        state[column] = values[name].fill_null(BLANK[column][0]).to_numpy()
    claim.accounts.handles = values["handle"]
    state["has_profile"][touched], state["profile_digest"][touched] = True, 0

    # Features compare the counts with the account's age, so a later change of handle must not make them seem newer.
    known = {name: column.is_not_null().to_numpy() for name, column in values.items()}
    counted = np.maximum(times["followers"], times["following"])
    profile_time = np.where(known["followers"] | known["following"], counted, np.max(list(times.values()), axis=0))
    state["profile_time"][touched] = profile_time[touched]
    differing = {name: np.flatnonzero(touched & known[name] & (times[name] != profile_time)) for name in times}
    claim.profile_times.replace(touched, {name: (some, times[name][some]) for name, some in differing.items()})


def _newest(
    stored: pl.Series, stored_times: Array, given: pl.Series, given_times: Array, rows: Array
) -> tuple[pl.Series, Array]:
    """Return each account's newest value of one field, and its time. `rows` says whose each given value is."""
    present = given.is_not_null().to_numpy()
    times = np.where(stored.is_null().to_numpy(), UNDATED, stored_times)
    np.maximum.at(times, rows[present], given_times[present])
    newest = np.flatnonzero(present & (given_times == times[rows]))
    if not len(newest):
        return stored, times
    offered = pl.DataFrame({"row": rows[newest], "value": given.gather(newest)}).group_by("row").max()
    changed = offered["row"].to_numpy()
    tied = pl.when(pl.Series(stored_times[changed] == times[changed])).then(stored.gather(changed))
    return stored.clone().scatter(changed, offered.select(pl.max_horizontal("value", tied)).to_series()), times


def reduce_labels(claim: LockedAccounts, labels: pl.DataFrame) -> None:
    if labels.is_empty():
        return
    labels = labels.select(
        pl.Series(claim.rows(labels["account"])), pl.col("time").fill_null(UNDATED), "label", "source"
    )
    stored = claim.sources.to_list()
    said: dict[int, Sources] = {}
    for row, time, label, source in labels.iter_rows():
        if row not in said:
            said[row] = msgspec.json.decode(stored[row] or "{}", type=Sources)
        said[row][source] = max(said[row].get(source, (time, label)), (time, label), key=_precedence)
    for row, sources in said.items():
        stored[row] = msgspec.json.encode(sources, order="sorted").decode()
    claim.sources = pl.Series(stored, dtype=pl.String)
    rows, state = list(said), claim.accounts.state
    state["label"][rows], state["label_time"][rows] = zip(*map(_settle, said.values()), strict=True)


def _precedence(said: tuple[int, str]) -> tuple[int, int]:
    return said[0], _LENIENCE[said[1]]


def _settle(sources: Sources) -> tuple[int, int]:
    """The label that stands, and its time. "unknown" withdraws its own source's label and no other."""
    standing = [
        (source.partition(":")[0] == MODERATOR, time, label == "genuine")
        for source, (time, label) in sources.items()
        if label != "unknown"
    ]
    if not standing:
        return UNLABELLED, UNDATED
    _, time, genuine = max(standing)
    return GENUINE if genuine else SPAMMER, time
