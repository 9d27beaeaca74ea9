"""Gathers the events that a reader finds in a platform's messages."""

from collections import Counter
from collections.abc import Iterable
from types import NoneType
from typing import Any

import polars as pl

from ingest.events import FIELDS
from ingest.files.jsonl import joined
from ingest.formats.options import ReadOptions

Id = str | int | None
Time = str | int | None
Count = str | int | None

_TWEET = ("account", "id", "time", "text", "mentions", "hashtags", "urls", "repost")
_PROFILE = ("account", "time", "handle", "followers", "following", "created")
_OTHER = ("type", "account", "time", "target", "key", "id", "label", "source")


class Unreadable(Exception):
    """A message that is to be rejected, and why."""


class Unowned(Unreadable):
    """A list that does not say whose it is."""

    MARK = "an owner is needed"

    def __init__(self, advice: str) -> None:
        super().__init__(f"{self.MARK}: {advice}")


class EventCollector:
    """A reader only names what it sees. Whatever is missing or wrong in an event is found by `events.check`."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.message = 0
        """The number of the message that is being read."""
        self.passed: Counter[str] = Counter()
        """What was understood, and is no event."""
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
        """What is None comes from the text."""
        names = joined(mentions, "@"), joined(hashtags, "#"), joined(urls, "")
        self._tweets.append((self.message, account, id, time, text, *names, repost))

    def bare_tweets(self, account: Id, tweets: Iterable[tuple[str, str]]) -> None:
        """Many of one account, each only an id and a text."""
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
        self._profiles.append((self.message, account, time or self.options.seen, handle, followers, following, created))

    def follow(self, account: Id, target: Id, time: Time = None, key: str | None = None) -> None:
        self._others.append((self.message, "follow", account, time, target, key, None, None, None))

    def unfollow(self, account: Id, target: Id, time: Time, key: str | None = None) -> None:
        self._others.append((self.message, "unfollow", account, time, target, key, None, None, None))

    def delete(self, account: Id, id: Id) -> None:
        self._others.append((self.message, "delete", account, None, None, None, id, None, None))

    def label(self, account: Id, time: Time, label: str, source: str) -> None:
        self._others.append((self.message, "label", account, time, None, None, None, label, source))

    def judged(self, account: Id, time: Time, value: str, source: str, stands: bool = True) -> None:
        """A platform's label or takedown, or its withdrawal. It counts only if the user takes that value for spam."""
        if value in self.options.spam_labels:
            self.label(account, time, "spammer" if stands else "unknown", f"{source}:{value}")
        elif stands:
            self.pass_over(f"{value} (not in spam_labels)")

    def account_deleted(self, account: Id) -> None:
        """Platforms let a deleted account come back, and an erased one would then be out of sight for good."""
        if self.options.erase_deleted:
            self._others.append((self.message, "erase", account, None, None, None, None, None, None))
        else:
            self.pass_over("deleted account (erase_deleted is off)")

    def listed(self, accounts: Iterable[Id], options: ReadOptions | None = None) -> None:
        """The members of a list of followers, or of followed accounts."""
        options = options or self.options
        if options.followers_of:
            for account in accounts:
                self.follow(account, options.followers_of)
        elif options.followed_by:
            for account in accounts:
                self.follow(options.followed_by, account)
        elif not options.profiles_only:
            raise Unowned(
                "this list of accounts does not say whose it is, so "
                "give --followers-of ACCOUNT, --followed-by ACCOUNT or --profiles-only"
            )

    def pass_over(self, kind: str) -> None:
        self.passed[kind[:80]] += 1

    def events(self) -> pl.DataFrame:
        """Each with the number of its `message`."""
        frames = [
            pl.DataFrame(schema={"message": pl.Int64, "type": pl.String}),
            *([_frame(self._tweets, _TWEET).with_columns(type=pl.lit("tweet"))] if self._tweets else []),
            *([_frame(self._profiles, _PROFILE).with_columns(type=pl.lit("profile"))] if self._profiles else []),
            *([_frame(self._others, _OTHER)] if self._others else []),
        ]
        return pl.concat(frames, how="diagonal", rechunk=True)


def _frame(rows: list[tuple[Any, ...]], names: tuple[str, ...]) -> pl.DataFrame:
    messages, *fields = zip(*rows, strict=True)
    columns = [pl.Series("message", messages, dtype=pl.Int64)]
    for name, values in zip(names, fields, strict=True):
        if kinds := set(map(type, values)) - {NoneType}:
            texts = [None if value is None else str(value) for value in values] if int in kinds else values
            columns.append(pl.Series(name, texts, dtype=FIELDS[name]))
    return pl.DataFrame(columns)
