"""Tweets, edits and deletes."""

import numpy as np
import polars as pl

from graphstore.accounts import DAY_ZERO, MENTION_SKETCH, WORDING_SKETCH, Accounts, stretch
from graphstore.batch import FRAUD, TWEET, Mark
from graphstore.columns import DAY, UNDATED, Array, hashes, positions
from graphstore.records import scoped
from graphstore.reducer.claim import Claim
from graphstore.store import Transaction

DELETED = "deleted"
"""Tombstones of deletes, under their account, or under "" for a delete that gave none."""

_KEY = ["account", "id"]
_MARK_COUNTS = {
    "reposts": Mark.REPOST,
    "fraud_tweets": FRAUD,
    "promotional_tweets": Mark.PROMOTIONAL,
    "adult_tweets": Mark.ADULT,
    "violent_tweets": Mark.VIOLENT,
    "blocklisted_tweets": Mark.BLOCKLISTED,
}


def reduce(claim: Claim, tweets: pl.DataFrame) -> None:
    if tweets.is_empty():
        return
    tweets = tweets.sort("time", "digest").unique(_KEY, keep="last").sort(_KEY)
    may_exist = claim.accounts.state["tweets"][claim.rows(tweets["account"])] > 0
    stored = claim.tx.tweets(tweets.filter(may_exist).select(_KEY))
    tweets = tweets.join(
        stored.drop("text", "urls", "names"), on=_KEY, how="left", suffix="_was", maintain_order="left"
    )

    time, time_was = pl.col("time").fill_null(UNDATED), pl.col("time_was").fill_null(UNDATED)
    digest, digest_was = pl.col("digest"), pl.col("digest_was")
    remarked = (digest == digest_was) & (pl.col("marks") != pl.col("marks_was"))  # read again with other lists
    fresh = digest_was.is_null()
    tweets = tweets.filter(fresh | (time > time_was) | (time == time_was) & ((digest > digest_was) | remarked))
    edits = tweets.filter(~fresh)
    claim.tx.remove_tweets(edits.select(_KEY))
    claim.tx.add_tweets(_without_deleted_text(claim.tx, tweets.select(TWEET.names())))

    tweets = tweets.select(TWEET.names())
    if not edits.is_empty():
        # A set cannot give back what an edited tweet put in, so these accounts are summed again from all their tweets.
        editors = edits["account"].unique()
        claim.rebuilt[claim.rows(editors)] = True
        claim.accounts.forget_tweets(claim.rebuilt)
        tweets = pl.concat([tweets.filter(~pl.col("account").is_in(editors.implode())), claim.tx.tweets_of(editors)])
    _sum_into(claim.accounts, claim.rows(tweets["account"]), tweets)


def with_authors(tx: Transaction, deletes: pl.DataFrame) -> pl.DataFrame:
    """The (account, id) of every tweet that these deletes may mean."""
    anonymous = deletes.filter(pl.col("account").is_null()).select("id").unique()
    return pl.concat([deletes.drop_nulls(), tx.tweets(anonymous).select(_KEY)]).unique()


def bury(claim: Claim, deletes: pl.DataFrame) -> None:
    claim.tx.records.put(DELETED, {scoped(account or "", tweet): "" for account, tweet in deletes.iter_rows()})


def strip_text(claim: Claim, deletes: pl.DataFrame) -> None:
    tweets = claim.tx.tweets(deletes).drop_nulls("text")
    claim.tx.remove_tweets(tweets.select(_KEY))
    claim.tx.add_tweets(tweets.with_columns(text=pl.lit(None, pl.String)))


def _without_deleted_text(tx: Transaction, tweets: pl.DataFrame) -> pl.DataFrame:
    if not tx.records.any(DELETED):
        return tweets
    own = [scoped(account, tweet) for account, tweet in tweets.select(_KEY).iter_rows()]
    anyones = [scoped("", tweet) for tweet in tweets["id"]]
    buried = tx.records.get(DELETED, list({*own, *anyones}))
    kept = pl.Series([a not in buried and b not in buried for a, b in zip(own, anyones, strict=True)], dtype=pl.Boolean)
    return tweets.with_columns(text=pl.when(kept).then("text"))


def _sum_into(accounts: Accounts, rows: Array, tweets: pl.DataFrame) -> None:
    state = accounts.state

    def count(name: str, counted_rows: Array) -> None:
        state[name] += np.bincount(counted_rows, minlength=len(state))

    count("tweets", rows)
    marks = tweets["marks"].to_numpy()
    for name, mark in _MARK_COUNTS.items():
        count(name, rows[marks & mark.value != 0])
    count("link_tweets", rows[tweets["urls"].is_not_null().to_numpy()])

    times = tweets["time"].fill_null(UNDATED).to_numpy()
    stretch(state, "first_tweet", "last_tweet", rows, times)
    accounts.days = accounts.days.add(rows[times != UNDATED], times[times != UNDATED] // DAY + DAY_ZERO)

    worded = rows[tweets["wording"].is_not_null().to_numpy()]
    count("worded_tweets", worded)
    accounts.wordings = accounts.wordings.add(worded, tweets["wording"].drop_nulls().to_numpy(), WORDING_SKETCH)

    named = tweets.select(name=pl.col("names").str.split(" "), row=pl.Series(rows)).drop_nulls().explode("name")
    namers, is_hashtag = named["row"].to_numpy(), named["name"].str.starts_with("#").to_numpy()
    count("mentions", namers[~is_hashtag])
    count("hashtags", namers[is_hashtag])
    distinct = named["name"].unique()
    folded = hashes(pl.Series([name.casefold() for name in distinct], dtype=pl.String)) >> 32
    # One entry more than the sketch tells a set that overflowed from one that just fits.
    accounts.names = accounts.names.add(namers, folded[positions(named["name"], distinct)], MENTION_SKETCH + 1)
