"""Groups of suspects that work together, and what ties each group.

Two suspects are alike by the rare links, wordings and names that they share, by their vectors, and by the days on which
they post. Timing alone ties nobody. Groups grow by average linkage, so one stray likeness does not chain two of them.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

from detector import scoring
from detector.features.account_batch import Matrix
from detector.model import Model
from graphstore.accounts.state import GENUINE, SPAMMER
from graphstore.columns import Array, positions
from graphstore.snapshot import Snapshot

FEWEST = 3
MOST_SUSPECTS = 10_000

_SUSPECT = 0.2
_SUSPECT_GROUP = {"probability": 0.7, "lower bound": 0.4, "rank": 0.4}
"""The least mean score of a group, by the basis of the scores. Harmless circles share links too."""
_ALIKE = 0.25
_CONTENT, _VECTORS, _TIMING = 1.0, 0.5, 0.3
_BACKGROUND = 10_000
_CHUNK = 500
_SHOWN = 2
_HOST = r"^(?:[^/]*//)?(?:www\.)?([^/?#:]+)"

Sort = Literal["link", "site", "text", "hashtag", "mention", "timing", "vectors", "follows"]


@dataclass(frozen=True)
class Tie:
    sort: Sort
    accounts: int
    """How many members it ties."""
    value: str
    """The link, site or name that they share, the hash of a wording, or else a figure in words."""


@dataclass(frozen=True)
class Group:
    scores: dict[str, float]
    """Of each member, most suspicious first."""
    ties: list[Tie]


@dataclass(frozen=True)
class _Traits:
    """A row for each suspect, of length 1 or 0, so that products are cosines."""

    content: Matrix
    vectors: Array
    days: Matrix

    def likeness(self, rows: slice, others: slice) -> Array:
        content, timing = ((each[rows] @ each[others].T).toarray() for each in (self.content, self.days))
        near = (self.vectors[rows] @ self.vectors[others].T).clip(0)
        return np.asarray(_CONTENT * content + _VECTORS * near**3 + _TIMING * timing * np.maximum(near, content))


def find(snapshot: Snapshot, model: Model) -> list[Group]:
    """Largest first."""
    accounts, labels = snapshot.accounts, snapshot.accounts.state["label"]
    scores = model.scores(*scoring.graph_view(model, snapshot))
    rows = _suspects(snapshot, scores)
    if len(rows) < FEWEST:
        return []
    tokens = _telling(snapshot, rows)
    traits = _Traits(_content(tokens, len(rows)), _vectors(model, accounts.ids.gather(rows)), _days(snapshot, rows))
    group = _grouped(traits, len(rows))
    suspicion = np.where(labels == SPAMMER, 1, scores)[rows]
    found = []
    for number in np.flatnonzero(np.bincount(group) >= FEWEST):
        members = np.flatnonzero(group == number)
        if suspicion[members].mean() >= _SUSPECT_GROUP[model.report.basis]:
            ranked = rows[members][np.argsort(-scores[rows[members]], kind="stable")]
            ties = [*_shared(tokens, members), *_manner(snapshot, traits, rows, members)]
            found.append(Group(dict(zip(accounts.ids.gather(ranked), scores[ranked].tolist(), strict=True)), ties))
    return sorted(filter(_is_tied, found), key=lambda each: -len(each.scores))


def _is_tied(group: Group) -> bool:
    """Return whether one tie holds half of the members. Spammers who work alone also resemble each other in pairs."""
    return any(tie.sort not in ("timing", "follows") and 2 * tie.accounts >= len(group.scores) for tie in group.ties)


def _suspects(snapshot: Snapshot, scores: Array) -> Array:
    """If there are too many, those that still await a verdict come first, and then the spammers seen last."""
    state = snapshot.accounts.state
    known = state["label"] == SPAMMER
    rows = np.flatnonzero(snapshot.accounts.observed & (state["label"] != GENUINE) & (known | (scores >= _SUSPECT)))
    seen = np.maximum(state["last_tweet"], state["last_follow"])
    order = np.lexsort((np.where(known, seen, scores)[rows], ~known[rows]))
    return np.sort(rows[order[-MOST_SUSPECTS:]])


def _tokens(snapshot: Snapshot, rows: Array) -> pl.DataFrame:
    """How many `times` the account at each `row` of these has used each `value` of each `sort`."""
    ids = snapshot.accounts.ids.gather(rows)
    parts = [pl.DataFrame(schema={"row": pl.Int64, "sort": pl.String, "value": pl.String, "times": pl.UInt32})]
    for page in snapshot.timelines(ids, snapshot.accounts.state["tweets"][rows]):
        page = page.with_columns(row=positions(page["account"], ids))
        links, names = (
            page.select("row", value=pl.col(name).str.split(" ")).explode("value") for name in ("urls", "names")
        )
        value = pl.col("value")
        names = names.with_columns(value.str.to_lowercase())
        sorts = {
            "link": links,
            "site": links.with_columns(value.str.to_lowercase().str.extract(_HOST)),
            "text": page.select("row", value=pl.col("wording").cast(pl.String)),
            "hashtag": names.filter(value.str.starts_with("#")),
            "mention": names.filter(value.str.starts_with("@")),
        }
        used = pl.concat(
            each.drop_nulls().select("row", pl.lit(sort).alias("sort"), value) for sort, each in sorts.items()
        )
        parts.append(used.group_by("row", "sort", "value").len("times"))
    return pl.concat(parts)


def _telling(snapshot: Snapshot, rows: Array) -> pl.DataFrame:
    """The tokens that suspects share, each with a `rarity` that is near 0 if other accounts use it as much."""
    others = np.setdiff1d(np.flatnonzero(snapshot.accounts.state["tweets"]), rows)
    sample = others[:: 1 + len(others) // _BACKGROUND]
    elsewhere = _tokens(snapshot, sample).group_by("sort", "value").len("elsewhere")
    tokens = (
        _tokens(snapshot, rows).with_columns(suspects=pl.len().over("sort", "value")).filter(pl.col("suspects") > 1)
    )
    tokens = tokens.join(elsewhere, on=["sort", "value"], how="left")
    outside = pl.col("elsewhere").fill_null(0) * len(others) / max(1, len(sample))
    return tokens.with_columns(rarity=pl.col("suspects") / (pl.col("suspects") + outside)).sort("sort", "value", "row")


def _content(tokens: pl.DataFrame, count: int) -> Matrix:
    column = tokens.select(pl.struct("sort", "value").rle_id()).to_series().to_numpy()
    weight = (tokens["times"].log1p() * tokens["rarity"] ** 1.5).to_numpy()
    shape = count, int(column.max(initial=0)) + 1
    # One shared token is no campaign: this slack keeps two accounts with little else from being wholly alike.
    return _unit(sparse.csr_array((weight, (tokens["row"].to_numpy(), column)), shape=shape), slack=1.0)


def _vectors(model: Model, ids: pl.Series) -> Array:
    if model.learned is None:
        return np.zeros((len(ids), 1), np.float32)
    numbers = model.numbers(ids)
    return unit_vectors(model.learned.vectors[numbers], model.learned.vectors.mean(axis=0)) * (numbers >= 0)[:, None]


def unit_vectors(vectors: Array, centre: Array) -> Array:
    """All vectors lean one way, which tells nothing, so their centre is taken out."""
    centred = (vectors - centre) * vectors.any(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(1e-9, np.linalg.norm(centred, axis=-1, keepdims=True)))


def _days(snapshot: Snapshot, rows: Array) -> Matrix:
    days = snapshot.accounts.days.take(rows)
    distinct, column = np.unique(days.entries["value"], return_inverse=True)
    return _unit(sparse.csr_array((np.ones(len(column)), column, days.offsets), shape=(len(rows), len(distinct) + 1)))


def _unit(matrix: Matrix, slack: float = 1e-9) -> Matrix:
    return sparse.diags_array(1 / np.sqrt(matrix.multiply(matrix).sum(axis=1) + slack)) @ matrix


def _grouped(traits: _Traits, count: int) -> Array:
    most, distances = _CONTENT + _VECTORS + _TIMING, []
    for start in range(0, count, _CHUNK):
        block = traits.likeness(slice(start, start + _CHUNK), slice(start, None))
        distances.append((most - block[np.triu(np.ones(block.shape, bool), 1)]).astype(np.float32))
    return np.asarray(fcluster(linkage(np.concatenate(distances).clip(0), "average"), most - _ALIKE, "distance"))


def _shared(tokens: pl.DataFrame, members: Array) -> list[Tie]:
    """What at least a quarter of the members use, and few other accounts."""
    used = tokens.filter(pl.col("row").is_in(members.tolist()))
    used = used.group_by("sort", "value").agg(
        accounts=pl.len(), own=pl.len() * (pl.col("rarity") / pl.col("suspects")).first()
    )
    used = used.filter(pl.col("accounts") >= max(2, len(members) / 4), pl.col("own") >= 0.3)
    used = used.sort("accounts", "sort", "value", descending=[True, False, False])
    shown = used.filter(pl.int_range(pl.len()).over("sort") < _SHOWN)
    return [Tie(*row) for row in shown.select("sort", "accounts", "value").iter_rows()]


def _manner(snapshot: Snapshot, traits: _Traits, rows: Array, members: Array) -> list[Tie]:
    size = len(members)

    def mean_cosine(unit: Matrix) -> float:
        return float(((unit.sum(axis=0) ** 2).sum() - (unit**2).sum()) / (size * (size - 1)))

    inside = np.zeros(len(snapshot.accounts), bool)
    inside[rows[members]] = True
    within = inside[snapshot.follower] & inside[snapshot.followed]
    linked = len(np.union1d(snapshot.follower[within], snapshot.followed[within]))
    timing, near = mean_cosine(traits.days[members]), mean_cosine(traits.vectors[members])
    ties = [Tie("follows", linked, f"{within.sum():,} follows among themselves")] if 2 * linked >= size else []
    ties += [Tie("timing", size, f"{timing:.0%} of their active days in common")] if timing >= 0.3 else []
    ties += [Tie("vectors", size, f"walks place them close together (cosine {near:.2f})")] if near >= 0.3 else []
    return ties
