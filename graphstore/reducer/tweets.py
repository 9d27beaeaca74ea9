"""Tweets, edits and deletes."""

from collections.abc import Callable

import polars as pl

from graphstore.accounts.tweet_counts import add_tweets, count_marks
from graphstore.batch import TWEET, Mark
from graphstore.columns import UNDATED
from graphstore.records import marking, watchlist
from graphstore.records.backend import account_key
from graphstore.records.collection import RecordCollection, in_key_prefix
from graphstore.records.totals import TotalsUpdate
from graphstore.reducer.locked_accounts import LockedAccounts
from graphstore.store import Transaction

DELETED = RecordCollection("deleted", str, accounts=in_key_prefix)
"""Tombstones of deletes, under their account, or under "" for a delete that gave none."""

_KEY = ["account", "id"]


def reduce(claim: LockedAccounts, tweets: pl.DataFrame) -> None:
    if tweets.is_empty():
        return
    in_force = marking.edition(claim.tx)
    tweets = marking.admit(claim.tx, tweets, in_force).sort("time", "digest").unique(_KEY, keep="last").sort(_KEY)
    may_exist = claim.accounts.state["tweets"][claim.rows(tweets["account"])] > 0
    stored = claim.tx.tweets(tweets.filter(may_exist).select(_KEY))
    tweets = tweets.join(
        stored.drop("text", "urls", "names"), on=_KEY, how="left", suffix="_was", maintain_order="left"
    )

    time, time_was = pl.col("time").fill_null(UNDATED), pl.col("time_was").fill_null(UNDATED)
    digest, digest_was = pl.col("digest"), pl.col("digest_was")
    inherited = pl.when(digest == digest_was).then(pl.col("marks_was") & in_force.inherited).otherwise(0)
    tweets = tweets.with_columns(pl.col("marks") | inherited)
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
    add_tweets(claim.accounts, tweets)


def remark(tx: Transaction, keys: pl.DataFrame, marks_of: Callable[[pl.DataFrame], pl.Series], edition: int) -> int:
    """Give these stored tweets the marks of an edition, and their authors the counts. Says how many changed."""
    ledger = TotalsUpdate(tx)
    claim = LockedAccounts(tx, ledger, keys["account"])
    claim.absent |= claim.created
    gone = claim.accounts.ids.filter(claim.absent | claim.accounts.state["erased"])
    stored = tx.tweets(keys.filter(~pl.col("account").is_in(gone.implode())))
    tweets = stored.with_columns(was="marks", marks=marks_of(stored) + edition * marking.EDITION)
    tweets = marking.admit(tx, tweets, marking.edition(tx)).filter(pl.col("marks") != pl.col("was"))
    tx.remove_tweets(tweets.select(_KEY))
    tx.add_tweets(tweets.select(TWEET.names()))
    rows = claim.rows(tweets["account"])
    count_marks(claim.accounts, rows, tweets["was"].to_numpy(), -1)
    count_marks(claim.accounts, rows, tweets["marks"].to_numpy())
    claim.save()
    # A link that has just been listed is news, and may raise an alert. A change of words is a backlog.
    listed = (pl.col("marks") & Mark.BLOCKLISTED.value) > (pl.col("was") & Mark.BLOCKLISTED.value)
    for (live,), authors in tweets.group_by("account").agg(live=listed.any()).group_by("live"):
        watchlist.add(tx, authors["account"].to_list(), bool(live))
    ledger.save()
    return len(tweets)


def with_authors(tx: Transaction, deletes: pl.DataFrame) -> pl.DataFrame:
    """The (account, id) of every tweet that these deletes may mean."""
    anonymous = deletes.filter(pl.col("account").is_null()).select("id").unique()
    return pl.concat([deletes.drop_nulls(), tx.tweets(anonymous).select(_KEY)]).unique()


def bury(claim: LockedAccounts, deletes: pl.DataFrame) -> None:
    keys = (account_key(account or "", tweet) for account, tweet in deletes.iter_rows())
    DELETED.put(claim.tx, dict.fromkeys(keys, ""), check_erased=False)


def strip_text(claim: LockedAccounts, deletes: pl.DataFrame) -> None:
    tweets = claim.tx.tweets(deletes).drop_nulls("text")
    claim.tx.remove_tweets(tweets.select(_KEY))
    claim.tx.add_tweets(tweets.with_columns(text=pl.lit(None, pl.String)))


def _without_deleted_text(tx: Transaction, tweets: pl.DataFrame) -> pl.DataFrame:
    if DELETED.is_empty(tx):
        return tweets
    own = [account_key(account, tweet) for account, tweet in tweets.select(_KEY).iter_rows()]
    anyones = [account_key("", tweet) for tweet in tweets["id"]]
    buried = DELETED.get(tx, {*own, *anyones})
    kept = pl.Series([a not in buried and b not in buried for a, b in zip(own, anyones, strict=True)], dtype=pl.Boolean)
    return tweets.with_columns(text=pl.when(kept).then("text"))
