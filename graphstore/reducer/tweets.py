"""Tweets, edits and deletes."""

import polars as pl

from graphstore.batch import TWEET
from graphstore.columns import UNDATED
from graphstore.records import scoped
from graphstore.reducer.claim import Claim
from graphstore.store import Transaction
from graphstore.timelines import sum_into

DELETED = "deleted"
"""Tombstones of deletes, under their account, or under "" for a delete that gave none."""

_KEY = ["account", "id"]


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
        tweets = pl.concat(
            [tweets.filter(~pl.col("account").is_in(editors.implode())), claim.tx.tweets_of(editors, text=False)]
        )
    sum_into(claim.accounts, tweets)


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
