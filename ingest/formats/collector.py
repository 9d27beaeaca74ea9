"""Collect the events that a message format finds in a platform's messages."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import polars as pl

from ingest.files.jsonl import join_list, to_columns
from ingest.formats.options import ReadOptions

Id = str | int | None
Time = str | int | None
Count = str | int | None

NO_OWNER = "an owner is needed"
"""Starts the reason to reject a list of accounts that does not say whose it is."""

_TWEET_FIELDS = ("account", "id", "time", "text", "mentions", "hashtags", "urls", "repost")
_PROFILE_FIELDS = ("account", "time", "handle", "followers", "following", "created")
_OTHER_FIELDS = ("type", "account", "time", "target", "key", "id", "label", "source")


class Unreadable(Exception):
    """A format raises this, with the reason, to reject a message."""


class EventCollector:
    """A format reports each event that it sees to a collector.

    What is missing or wrong is found later, by `check_events`.
    """

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.message = 0
        """The number of the message that is being read."""
        self.non_events: Counter[str] = Counter()
        """How many things of each kind were understood, but are no events."""
        self._tweets: list[tuple[Any, ...]] = []
        self._profiles: list[tuple[Any, ...]] = []
        self._others: list[tuple[Any, ...]] = []

    def tweet(
        self,
        account: Id,
        id: Id,
        time: Time,
        text: str | None,
        mentions: Iterable[str] | None = None,
        hashtags: Iterable[str] | None = None,
        urls: Iterable[str] | None = None,
        repost: bool | None = None,
    ) -> None:
        """Add a tweet. Mentions, hashtags, links and the repost flag that are None are taken from its text."""
        names = join_list(mentions, "@"), join_list(hashtags, "#"), join_list(urls, "")
        self._tweets.append((self.message, account, id, time, text, *names, repost))

    def plain_tweets(self, account: Id, tweets: Iterable[tuple[str, str]]) -> None:
        """Add many tweets of one account, each of which has only an id and a text."""
        self._tweets += [(self.message, account, id, None, text, None, None, None, None) for id, text in tweets]

    def profile(
        self,
        account: Id,
        time: Time,
        handle: str | None,
        followers: Count = None,
        following: Count = None,
        created: Time = None,
    ) -> None:
        """Add a profile. One without a time gets the time at which the messages were fetched, if that is known."""
        self._profiles.append((self.message, account, time or self.options.seen, handle, followers, following, created))

    def follow(self, account: Id, target: Id, time: Time = None, key: str | None = None, type: str = "follow") -> None:
        """Add a follow, or with the type `unfollow` its end.

        An unfollow may give the follow's key in place of its target.
        """
        self._others.append((self.message, type, account, time, target, key, None, None, None))

    def delete(self, account: Id, id: Id) -> None:
        """Add the deletion of a tweet."""
        self._others.append((self.message, "delete", account, None, None, None, id, None, None))

    def label(self, account: Id, time: Time, label: str, source: str) -> None:
        """Add a label of `spammer`, `genuine` or `unknown`."""
        self._others.append((self.message, "label", account, time, None, None, None, label, source))

    def platform_label(self, account: Id, time: Time, value: str, source: str, is_active: bool = True) -> None:
        """Add a platform's label or takedown, or its withdrawal, if the user takes that value to mean spam."""
        if value in self.options.spam_labels:
            self.label(account, time, "spammer" if is_active else "unknown", f"{source}:{value}")
        elif is_active:
            self.skip(f"{value} (not in spam_labels)")

    def account_deleted(self, account: Id) -> None:
        """Add an erasure if the user wants that.

        Platforms let a deleted account return, but an erased one stays hidden.
        """
        if self.options.erase_deleted:
            self._others.append((self.message, "erase", account, None, None, None, None, None, None))
        else:
            self.skip("deleted account (erase_deleted is off)")

    def list_members(self, accounts: Iterable[Id], options: ReadOptions | None = None) -> None:
        """Add the follows between the members of a list and its owner, whom the options must name."""
        options = options or self.options
        if options.followers_of:
            for account in accounts:
                self.follow(account, options.followers_of)
        elif options.followed_by:
            for account in accounts:
                self.follow(options.followed_by, account)
        elif not options.profiles_only:
            raise Unreadable(
                f"{NO_OWNER}: this list of accounts does not say whose it is, so "
                "give --followers-of ACCOUNT, --followed-by ACCOUNT or --profiles-only"
            )

    def skip(self, kind: str) -> None:
        """Count something that was understood but is no event, such as a like."""
        self.non_events[kind[:80]] += 1

    def events(self) -> pl.DataFrame:
        """Return all events that were added, each with the number of its `message`."""
        frames = [pl.DataFrame(schema={"message": pl.Int64, "type": pl.String})]
        if self._tweets:
            frames.append(_to_frame(self._tweets, _TWEET_FIELDS).with_columns(type=pl.lit("tweet")))
        if self._profiles:
            frames.append(_to_frame(self._profiles, _PROFILE_FIELDS).with_columns(type=pl.lit("profile")))
        if self._others:
            frames.append(_to_frame(self._others, _OTHER_FIELDS))
        return pl.concat(frames, how="diagonal", rechunk=True)


def _to_frame(rows: list[tuple[Any, ...]], names: tuple[str, ...]) -> pl.DataFrame:
    messages, *values = zip(*rows, strict=True)
    return pl.DataFrame([pl.Series("message", messages, dtype=pl.Int64), *to_columns(zip(names, values, strict=True))])
