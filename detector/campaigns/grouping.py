"""Clusters suspects into campaigns, and finds the evidence for each.

A *suspect* is a labelled spammer, or an unlabelled account with a high score. A *token* is a link, site, text, hashtag
or mention that an account has posted. Two suspects are similar by the rare tokens that they share, by their vectors,
and by the days on which they post. Timing only strengthens the other two. Clusters grow by average linkage, so one
chance similarity does not chain two of them together. A *tie* is a piece of evidence that a moderator can read.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage

from detector.model import Model
from graphstore.accounts.state import GENUINE, SPAMMER
from graphstore.columns import Array, positions
from graphstore.snapshot import Snapshot

_MIN_MEMBERS = 3
_MAX_SUSPECTS = 10_000
_MIN_SUSPECT_SCORE = 0.2
_MIN_GROUP_SCORE = {"probability": 0.7, "lower bound": 0.4, "rank": 0.4}
"""A group needs this mean score, by the basis of the scores, since harmless groups share links too."""
_MIN_SIMILARITY = 0.25
_CONTENT_WEIGHT, _VECTOR_WEIGHT, _TIMING_WEIGHT = 1.0, 0.5, 0.3
_BACKGROUND_SAMPLE_SIZE = 10_000
_CHUNK_SIZE = 500
_MAX_TIES_PER_SORT = 2
_HOST = r"^(?:[^/]*//)?(?:www\.)?([^/?#:]+)"


@dataclass(frozen=True)
class Tie:
    """A tie is one piece of evidence that members of a group belong together."""

    sort: Literal["link", "site", "text", "hashtag", "mention", "timing", "vectors", "follows"]
    accounts: int
    """This is the number of members that it holds for."""
    value: str
    """This is the link, site or name that they share, the hash of a text, or else a figure in words."""


class Group(NamedTuple):
    """A group holds the members of one campaign, and the evidence for it."""

    scores: dict[str, float]
    """This maps each member to its score, most suspicious first."""
    ties: list[Tie]


class _Features(NamedTuple):
    """Each matrix has a row for each suspect, of length at most 1, so that products of rows are cosines."""

    content: sparse.csr_array
    vectors: Array
    days: sparse.csr_array

    def similarity(self, rows: slice, others: slice) -> Array:
        """Return the similarity of each of some suspects to each of some others."""
        content, timing = ((matrix[rows] @ matrix[others].T).toarray() for matrix in (self.content, self.days))
        near = (self.vectors[rows] @ self.vectors[others].T).clip(0)
        similarity = _CONTENT_WEIGHT * content + _VECTOR_WEIGHT * near**3
        return np.asarray(similarity + _TIMING_WEIGHT * timing * np.maximum(near, content))


def find_campaigns(snapshot: Snapshot, model: Model) -> list[Group]:
    """Return the campaigns among a snapshot's suspects, largest first."""
    accounts = snapshot.accounts
    scores = model.predict(model.graph_view(snapshot)).scores
    rows = _suspects(snapshot, scores)
    if len(rows) < _MIN_MEMBERS:
        return []
    tokens = _shared_tokens(snapshot, rows)
    ids = accounts.ids.gather(rows)
    features = _Features(_content_matrix(tokens, len(rows)), _vectors(model, ids), _day_matrix(snapshot, rows))
    cluster = _cluster(features, len(rows))
    suspicion = np.where(accounts.state["label"] == SPAMMER, 1, scores)[rows]
    groups = []
    for number in np.flatnonzero(np.bincount(cluster) >= _MIN_MEMBERS):
        members = np.flatnonzero(cluster == number)
        if suspicion[members].mean() >= _MIN_GROUP_SCORE[model.report.basis]:
            ranked = rows[members][np.argsort(-scores[rows[members]], kind="stable")]
            ties = [*_token_ties(tokens, members), *_behaviour_ties(snapshot, features, rows, members)]
            groups.append(Group(dict(zip(accounts.ids.gather(ranked), scores[ranked].tolist(), strict=True)), ties))
    return sorted(filter(_has_common_tie, groups), key=lambda group: -len(group.scores))


def _has_common_tie(group: Group) -> bool:
    """Return whether one tie holds half of the members. Spammers who work alone also resemble each other in pairs."""
    return any(tie.sort not in ("timing", "follows") and 2 * tie.accounts >= len(group.scores) for tie in group.ties)


def _suspects(snapshot: Snapshot, scores: Array) -> Array:
    """Return the suspects' rows. Of too many, the unlabelled are kept first, and then the spammers seen last."""
    state = snapshot.accounts.state
    known = state["label"] == SPAMMER
    suspicious = known | (scores >= _MIN_SUSPECT_SCORE)
    rows = np.flatnonzero(snapshot.accounts.observed & (state["label"] != GENUINE) & suspicious)
    seen = np.maximum(state["last_tweet"], state["last_follow"])
    order = np.lexsort((np.where(known, seen, scores)[rows], ~known[rows]))
    return np.sort(rows[order[-_MAX_SUSPECTS:]])


def _tokens(snapshot: Snapshot, rows: Array) -> pl.DataFrame:
    """Return how many `times` each account has used each `value` of each `sort`. `row` is its position in `rows`."""
    ids = snapshot.accounts.ids.gather(rows)
    parts = [pl.DataFrame(schema={"row": pl.Int64, "sort": pl.String, "value": pl.String, "times": pl.UInt32})]
    for page in snapshot.timelines(ids, snapshot.accounts.state["tweets"][rows]):
        page = page.with_columns(row=positions(page["account"], ids))
        links = page.select("row", value=pl.col("urls").str.split(" ")).explode("value")
        names = page.select("row", value=pl.col("names").str.to_lowercase().str.split(" ")).explode("value")
        sorts = {
            "link": links,
            "site": links.with_columns(pl.col("value").str.to_lowercase().str.extract(_HOST)),
            "text": page.select("row", value=pl.col("wording").cast(pl.String)),
            "hashtag": names.filter(pl.col("value").str.starts_with("#")),
            "mention": names.filter(pl.col("value").str.starts_with("@")),
        }
        for sort, uses in sorts.items():
            parts.append(uses.drop_nulls().group_by("row", pl.lit(sort).alias("sort"), "value").len("times"))
    return pl.concat(parts)


def _shared_tokens(snapshot: Snapshot, rows: Array) -> pl.DataFrame:
    """Return the tokens that suspects share, each with a `rarity` that is near 0 if mostly other accounts use it."""
    others = np.setdiff1d(np.flatnonzero(snapshot.accounts.state["tweets"]), rows)
    sample = others[:: 1 + len(others) // _BACKGROUND_SAMPLE_SIZE]
    elsewhere = _tokens(snapshot, sample).group_by("sort", "value").len("elsewhere")
    tokens = _tokens(snapshot, rows).with_columns(suspects=pl.len().over("sort", "value"))
    tokens = tokens.filter(pl.col("suspects") > 1).join(elsewhere, on=["sort", "value"], how="left")
    outside = pl.col("elsewhere").fill_null(0) * len(others) / max(1, len(sample))
    return tokens.with_columns(rarity=pl.col("suspects") / (pl.col("suspects") + outside)).sort("sort", "value", "row")


def _content_matrix(tokens: pl.DataFrame, count: int) -> sparse.csr_array:
    """Return a matrix of suspects by tokens, weighted by use and rarity."""
    column = tokens.select(pl.struct("sort", "value").rle_id()).to_series().to_numpy()
    weight = (tokens["times"].log1p() * tokens["rarity"] ** 1.5).to_numpy()
    shape = count, int(column.max(initial=0)) + 1
    # One shared token is no campaign: smoothing keeps two accounts with little else from seeming identical.
    return _normalise(sparse.csr_array((weight, (tokens["row"].to_numpy(), column)), shape=shape), smoothing=1.0)


def _vectors(model: Model, ids: pl.Series) -> Array:
    """Return the accounts' centred unit vectors, which are zero for accounts that the model has not embedded."""
    if model.learned is None:
        return np.zeros((len(ids), 1), np.float32)
    rows = model.graph_rows(ids)
    return unit_vectors(model.learned.vectors[rows], model.learned.vectors.mean(axis=0)) * (rows >= 0)[:, None]


def unit_vectors(vectors: Array, centre: Array) -> Array:
    """Return vectors less their centre, scaled to length 1. A zero vector stays zero.

    All of an embedding's vectors share one direction, which would make any two of them seem similar.
    """
    centred = (vectors - centre) * vectors.any(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(1e-9, np.linalg.norm(centred, axis=-1, keepdims=True)))


def _day_matrix(snapshot: Snapshot, rows: Array) -> sparse.csr_array:
    """Return a matrix of suspects by the days on which they posted, with rows of length 1."""
    days = snapshot.accounts.days.take(rows)
    distinct, column = np.unique(days.entries["value"], return_inverse=True)
    shape = len(rows), len(distinct) + 1
    return _normalise(sparse.csr_array((np.ones(len(column)), column, days.offsets), shape=shape))


def _normalise(matrix: sparse.csr_array, smoothing: float = 1e-9) -> sparse.csr_array:
    """Divide each row by its length, with `smoothing` added to the squared length."""
    return sparse.diags_array(1 / np.sqrt(matrix.multiply(matrix).sum(axis=1) + smoothing)) @ matrix


def _cluster(features: _Features, count: int) -> Array:
    """Cluster the suspects by average linkage, and return each one's cluster number."""
    maximum, distances = _CONTENT_WEIGHT + _VECTOR_WEIGHT + _TIMING_WEIGHT, []
    for start in range(0, count, _CHUNK_SIZE):
        block = features.similarity(slice(start, start + _CHUNK_SIZE), slice(start, None))
        distances.append((maximum - block[np.triu(np.ones(block.shape, bool), 1)]).astype(np.float32))
    tree = linkage(np.concatenate(distances).clip(0), "average")
    return np.asarray(fcluster(tree, maximum - _MIN_SIMILARITY, "distance"))


def _token_ties(tokens: pl.DataFrame, members: Array) -> list[Tie]:
    """Return a tie for the tokens that at least a quarter of the members use, and few other accounts do."""
    used = tokens.filter(pl.col("row").is_in(members.tolist()))
    # `own` estimates the members' share of all the accounts that use a token.
    own = pl.len() * (pl.col("rarity") / pl.col("suspects")).first()
    used = used.group_by("sort", "value").agg(accounts=pl.len(), own=own)
    used = used.filter(pl.col("accounts") >= max(2, len(members) / 4), pl.col("own") >= 0.3)
    used = used.sort("accounts", "sort", "value", descending=[True, False, False])
    shown = used.filter(pl.int_range(pl.len()).over("sort") < _MAX_TIES_PER_SORT)
    return [Tie(*row) for row in shown.select("sort", "accounts", "value").iter_rows()]


def _behaviour_ties(snapshot: Snapshot, features: _Features, rows: Array, members: Array) -> Iterator[Tie]:
    """Yield the ties that come from the members' follows, active days and vectors."""
    size = len(members)

    def mean_cosine(unit: sparse.csr_array) -> float:
        """Return the mean cosine over all pairs of rows, without forming the pairs."""
        return float(((unit.sum(axis=0) ** 2).sum() - (unit**2).sum()) / (size * (size - 1)))

    inside = np.zeros(len(snapshot.accounts), bool)
    inside[rows[members]] = True
    within = inside[snapshot.follower] & inside[snapshot.followed]
    linked = len(np.union1d(snapshot.follower[within], snapshot.followed[within]))
    timing, near = mean_cosine(features.days[members]), mean_cosine(features.vectors[members])
    if 2 * linked >= size:
        yield Tie("follows", linked, f"{within.sum():,} follows among themselves")
    if timing >= 0.3:
        yield Tie("timing", size, f"{timing:.0%} of their active days in common")
    if near >= 0.3:
        yield Tie("vectors", size, f"walks place them close together (cosine {near:.2f})")
