"""Adds tweets to the counts and the bags of their authors."""

import numpy as np
import polars as pl

from graphstore.accounts.state import DAY_OFFSET, MENTION_SKETCH_SIZE, WORDING_SKETCH_SIZE, Accounts, widen_time_range
from graphstore.batch import FRAUD, Mark
from graphstore.columns import DAY, UNDATED, Array, hashes, positions

_MARK_COUNTS = {
    "reposts": Mark.REPOST,
    "fraud_tweets": FRAUD,
    "promotional_tweets": Mark.PROMOTIONAL,
    "adult_tweets": Mark.ADULT,
    "violent_tweets": Mark.VIOLENT,
    "blocklisted_tweets": Mark.BLOCKLISTED,
}


def add_tweets(accounts: Accounts, tweets: pl.DataFrame) -> None:
    """Add TWEET rows to the state of their authors."""
    state, rows = accounts.state, positions(tweets["account"], accounts.ids)

    def count(name: str, counted_rows: Array) -> None:
        state[name] += np.bincount(counted_rows, minlength=len(state))

    count("tweets", rows)
    count_marks(accounts, rows, tweets["marks"].to_numpy())
    count("link_tweets", rows[tweets["urls"].is_not_null().to_numpy()])

    times = tweets["time"].fill_null(UNDATED).to_numpy()
    widen_time_range(state, "first_tweet", "last_tweet", rows, times)
    accounts.days = accounts.days.add(rows[times != UNDATED], times[times != UNDATED] // DAY + DAY_OFFSET)

    worded = rows[tweets["wording"].is_not_null().to_numpy()]
    count("worded_tweets", worded)
    accounts.wordings = accounts.wordings.add(worded, tweets["wording"].drop_nulls().to_numpy(), WORDING_SKETCH_SIZE)

    named = tweets.select(name=pl.col("names").str.split(" "), row=pl.Series(rows)).drop_nulls().explode("name")
    name_rows, is_hashtag = named["row"].to_numpy(), named["name"].str.starts_with("#").to_numpy()
    count("mentions", name_rows[~is_hashtag])
    count("hashtags", name_rows[is_hashtag])
    distinct = named["name"].unique()
    folded = hashes(pl.Series([name.casefold() for name in distinct], dtype=pl.String)) >> 32
    # One entry more than the sketch tells a set that overflowed from one that just fits.
    accounts.names = accounts.names.add(name_rows, folded[positions(named["name"], distinct)], MENTION_SKETCH_SIZE + 1)


def count_marks(accounts: Accounts, rows: Array, marks: Array, sign: int = 1) -> None:
    """Add tweets' marks to the counts of their authors, who are at these rows, or subtract them if `sign` is -1."""
    for name, mark in _MARK_COUNTS.items():
        accounts.state[name] += sign * np.bincount(rows[marks & mark.value != 0], minlength=len(accounts))
