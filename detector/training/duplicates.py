"""Finds groups of near-identical accounts, such as the members of one wave.

A hundred copies of one account are one example of spam. If each were counted, or if some were held out while the others
were trained on, the detector would look far better and far surer than it is. No label enters the grouping.
"""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from detector.features.account_batch import first_event_time
from graphstore.accounts.bags import Bags
from graphstore.accounts.state import Accounts
from graphstore.columns import DAY, UNDATED, Array, row_chunks
from graphstore.snapshot import Snapshot

_WINDOWS = (DAY // 24, DAY)
_MIN_BURST = 20
_BURST_RATIO = 4
"""A burst holds at least this many times the accounts that its window would usually have."""
_CHUNK_EDGES = 1_000_000


def duplicate_groups(snapshot: Snapshot) -> Array:
    """Return for each account the first row of its group. An account that is like no other is a group of its own.

    Accounts are near-identical if they behave alike and either have the same posts and follows, or started in a burst.
    """
    accounts = snapshot.accounts
    pattern = _behaviour_pattern(accounts)
    rows, bursting = np.arange(len(accounts)), np.flatnonzero(_in_burst(pattern, first_event_time(accounts)))
    originals = _first_equal(pattern, *_content(snapshot))
    pairs = np.concatenate([rows, bursting]), np.concatenate([originals, bursting[_first_equal(pattern[bursting])]])
    links = sparse.coo_array((np.ones(len(pairs[0]), bool), pairs), shape=(len(rows), len(rows)))
    return _first_equal(connected_components(links, directed=False)[1])


def group_sizes(groups: Array) -> Array:
    """Return for each of these accounts how many of them are in its group."""
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.asarray(sizes[group])


def _behaviour_pattern(accounts: Accounts) -> Array:
    """Return a number that is the same for accounts that are about as active, and post the same kind of thing."""
    state = accounts.state
    counts = (state["tweets"], state["out_degree"], state["profile_followers"] + 1, state["profile_following"] + 1)
    levels = [np.ceil(np.log(count + 1.0) / np.log(8)) for count in counts]
    tweets = np.maximum(1, state["tweets"])
    shares = [np.rint(2 * state[name] / tweets).clip(0, 2) for name in ("link_tweets", "mentions")]
    return _first_equal(*(column.astype(np.int8) for column in (*levels, *shares)))


def _in_burst(pattern: Array, start: Array) -> Array:
    """Return whether each account started in an hour or a day in which unusually many with its pattern did.

    What is usual is the pattern's share in the median window, or its share of all other windows if that is less. So
    the first day of a stream, on which every account seems to start, is no burst.
    """
    bursting, dated = np.zeros(len(pattern), bool), start != UNDATED
    together, in_window, total = pl.col("together"), pl.col("in_window"), int(dated.sum())
    share = together / in_window
    median = share.filter(in_window.cum_sum() >= total / 2).first().fill_null(0).over("pattern")
    elsewhere = (together.sum().over("pattern") - together + 1) / (total - in_window + 1)
    is_burst = (together >= _MIN_BURST) & (share >= _BURST_RATIO * pl.min_horizontal(median, elsewhere))
    for length in _WINDOWS:
        starts = pl.DataFrame({"pattern": pattern[dated], "window": start[dated] // length})
        cells = starts.group_by("pattern", "window").len("together")
        cells = cells.with_columns(in_window=together.sum().over("window"))
        bursts = cells.sort(share, descending=True).filter(is_burst)
        bursting[np.flatnonzero(dated)[starts.with_row_index().join(bursts, on=starts.columns)["index"]]] = True
    return bursting


def _content(snapshot: Snapshot) -> list[Array]:
    """Return columns that are equal for accounts with the same wordings and the same follows."""
    accounts, state = snapshot.accounts, snapshot.accounts.state
    codes = np.random.default_rng(0).integers(2**63, size=len(accounts), dtype=np.uint64)
    followed, followers = np.zeros_like(codes), np.zeros_like(codes)
    for edges in row_chunks(len(snapshot.follower), _CHUNK_EDGES):
        np.add.at(followed, snapshot.follower[edges], codes[snapshot.followed[edges]])
        np.add.at(followers, snapshot.followed[edges], codes[snapshot.follower[edges]])
    # Where an account has written nothing, all that is known of it must agree.
    counts = state["tweets"], state["profile_followers"], state["profile_following"]
    rest = followers, _sum_of_values(accounts.names), *counts
    wordless = accounts.wordings.sizes == 0
    return [followed, _sum_of_values(accounts.wordings), *(column * wordless for column in rest)]


def _sum_of_values(bags: Bags) -> Array:
    return bags.total(bags.entries["value"].astype(np.int64))


def _first_equal(*columns: Array) -> Array:
    """Return for each row the first row that has the same value in every column."""
    table = pl.DataFrame({str(place): column for place, column in enumerate(columns)})
    return table.with_row_index().select(pl.col("index").min().over(table.columns)).to_series().to_numpy(writable=True)
