"""Stores tweets, their edits and their deletes, and keeps their authors' counts in step.

Of two versions of a tweet the later one wins, or at the same time the one with the larger digest, so their order of
arrival does not matter. A deleted tweet loses its text, but stays in its author's counts.
"""

from collections.abc import Callable

import polars as pl

from graphstore.accounts.tweet_counts import add_tweets, count_marks
from graphstore.batch import TWEET, Mark
from graphstore.columns import UNDATED
from graphstore.records import marking, watchlist
from graphstore.records.collection import RecordCollection, account_key, in_key_prefix
from graphstore.records.totals import TotalsUpdate
from graphstore.reducer.locked_accounts import LockedAccounts
from graphstore.store import Transaction

DELETED = RecordCollection("deleted", str, accounts=in_key_prefix)
"""Each delete is recorded under its account and its tweet's id. One that gave no account is under the account ""."""

_KEY = ["account", "id"]


def reduce(locked: LockedAccounts, tweets: pl.DataFrame) -> None:
    """Store the tweets that are new or that replace a stored version, and add them to their authors' counts."""
    if tweets.is_empty():
        return
    tweets = marking.strip_version(locked.tx, tweets).sort("time", "digest").unique(_KEY, keep="last").sort(_KEY)
    may_exist = locked.accounts.state["tweets"][locked.rows(tweets["account"])] > 0
    stored = locked.tx.tweets(tweets.filter(may_exist).select(_KEY)).drop("text", "urls", "names")
    tweets = tweets.join(stored, on=_KEY, how="left", suffix="_was", maintain_order="left")

    time, time_was = pl.col("time").fill_null(UNDATED), pl.col("time_was").fill_null(UNDATED)
    digest, digest_was = pl.col("digest"), pl.col("digest_was")
    remarked = (digest == digest_was) & (pl.col("marks") != pl.col("marks_was"))  # It was read with other lists.
    is_new = digest_was.is_null()
    tweets = tweets.filter(is_new | (time > time_was) | (time == time_was) & ((digest > digest_was) | remarked))
    edits = tweets.filter(~is_new)
    tweets = tweets.select(TWEET.names())
    locked.tx.remove_tweets(edits.select(_KEY))
    locked.tx.add_tweets(_without_deleted_text(locked.tx, tweets))

    if not edits.is_empty():
        # A set cannot give back what an edited tweet put in, so these accounts are summed again from all their tweets.
        editors = edits["account"].unique()
        locked.rebuilt[locked.rows(editors)] = True
        locked.accounts.reset_tweet_counts(locked.rebuilt)
        others = tweets.filter(~pl.col("account").is_in(editors.implode()))
        tweets = pl.concat([others, locked.tx.tweets_of(editors, text=False)])
    add_tweets(locked.accounts, tweets)


def remark(tx: Transaction, keys: pl.DataFrame, marks_of: Callable[[pl.DataFrame], pl.Series], version: int) -> int:
    """Give these stored tweets the marks of a lists version, and update their authors' counts.

    Return how many changed.
    """
    totals = TotalsUpdate(tx)
    locked = LockedAccounts(tx, totals, keys["account"])
    locked.to_remove |= locked.created
    gone = locked.accounts.ids.filter(locked.to_remove | locked.accounts.state["erased"])
    stored = tx.tweets(keys.filter(~pl.col("account").is_in(gone.implode())))
    tweets = stored.with_columns(was="marks", marks=marks_of(stored) + version * marking.VERSION_UNIT)
    tweets = marking.strip_version(tx, tweets).filter(pl.col("marks") != pl.col("was"))
    tx.remove_tweets(tweets.select(_KEY))
    tx.add_tweets(tweets.select(TWEET.names()))
    rows = locked.rows(tweets["account"])
    count_marks(locked.accounts, rows, tweets["was"].to_numpy(), -1)
    count_marks(locked.accounts, rows, tweets["marks"].to_numpy())
    locked.save()
    # A link that has just been listed may raise an alert. A change of words counts as a backlog, which raises none.
    listed = (pl.col("marks") & Mark.BLOCKLISTED.value) > (pl.col("was") & Mark.BLOCKLISTED.value)
    for (live,), authors in tweets.group_by("account").agg(live=listed.any()).group_by("live"):
        watchlist.add(tx, authors["account"].to_list(), bool(live))
    totals.save()
    return len(tweets)


def resolve_deletes(tx: Transaction, deletes: pl.DataFrame) -> pl.DataFrame:
    """Return the account and id of every tweet that these deletes may mean. A delete may name no account."""
    anonymous = deletes.filter(pl.col("account").is_null()).select("id").unique()
    return pl.concat([deletes.drop_nulls(), tx.tweets(anonymous).select(_KEY)]).unique()


def record_deletes(locked: LockedAccounts, deletes: pl.DataFrame) -> None:
    """Record these deletes, so that a tweet that arrives after its delete is stored without its text."""
    keys = (account_key(account or "", tweet) for account, tweet in deletes.iter_rows())
    DELETED.put(locked.tx, dict.fromkeys(keys, ""), check_erased=False)


def strip_text(locked: LockedAccounts, deletes: pl.DataFrame) -> None:
    """Remove the text of the stored tweets that these deletes name."""
    tweets = locked.tx.tweets(deletes).drop_nulls("text")
    locked.tx.remove_tweets(tweets.select(_KEY))
    locked.tx.add_tweets(tweets.with_columns(text=pl.lit(None, pl.String)))


def _without_deleted_text(tx: Transaction, tweets: pl.DataFrame) -> pl.DataFrame:
    """Return the tweets with a null text for each one whose delete has been recorded."""
    if DELETED.is_empty(tx):
        return tweets
    own = [account_key(account, tweet) for account, tweet in tweets.select(_KEY).iter_rows()]
    anonymous = [account_key("", tweet) for tweet in tweets["id"]]
    deleted = DELETED.get(tx, {*own, *anonymous})
    keeps_text = [a not in deleted and b not in deleted for a, b in zip(own, anonymous, strict=True)]
    return tweets.with_columns(text=pl.when(pl.Series(keeps_text, dtype=pl.Boolean)).then("text"))
