"""Profiles and labels: what others say of an account."""

import msgspec
import polars as pl

from graphstore.accounts import GENUINE, SPAMMER, UNLABELLED
from graphstore.columns import UNDATED, hashes
from graphstore.reducer.claim import Claim

MODERATOR = "moderator"
"""The source, or the start of a source such as "moderator:ann", whose labels outrank every feed's."""

Sources = dict[str, tuple[int, str]]

_LENIENCE = {"spammer": 0, "unknown": 1, "genuine": 2}


def reduce_profiles(claim: Claim, profiles: pl.DataFrame) -> None:
    if profiles.is_empty():
        return
    profiles = profiles.with_columns(
        pl.col("time", "created").fill_null(UNDATED), pl.col("followers", "following").fill_null(-1)
    )
    content = pl.concat_str("followers", "following", "created", pl.col("handle").fill_null(""), separator=" ")
    profiles = profiles.with_columns(digest=hashes(profiles.select(content).to_series()).view("i8"))
    profiles = profiles.sort("time", "digest").unique("account", keep="last")

    state, rows = claim.accounts.state, claim.rows(profiles["account"])
    was, time, digest = state[rows], profiles["time"].to_numpy(), profiles["digest"].to_numpy()
    wins = (time > was["profile_time"]) | (time == was["profile_time"]) & (digest > was["profile_digest"])
    wins |= ~was["has_profile"]
    profiles, rows = profiles.filter(wins), rows[wins]
    for name in ("time", "digest", "followers", "following"):
        state[f"profile_{name}"][rows] = profiles[name].to_numpy()
    state["created"][rows] = profiles["created"].to_numpy()
    state["has_profile"][rows] = True
    claim.accounts.handles = claim.accounts.handles.clone().scatter(rows, profiles["handle"])


def reduce_labels(claim: Claim, labels: pl.DataFrame) -> None:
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
