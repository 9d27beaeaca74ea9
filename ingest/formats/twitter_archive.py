"""The archive that Twitter gives an account's owner. Its files are scripts, but only the array in each is read."""

import re
from collections.abc import Iterable, Iterator, Set

from msgspec import Struct, json

from ingest.formats import twitter_v1
from ingest.formats.collector import EventCollector, Unowned, Unreadable

_SCRIPT = re.compile(rb"\s*window\.YTD\.(\w+)\.part\d+\s*=")
_WITH_EVENTS = ("account", "tweet", "tweets", "follower", "following")


class _Account(Struct, gc=False, rename="camel"):
    """Its email address and phone number are never decoded."""

    account_id: str
    username: str | None = None
    created_at: str | None = None


class _Version(Struct, gc=False, rename="camel"):
    initial_tweet_id: str | None = None


class _Edits(Struct, gc=False):
    edit: _Version | None = None


class _Tweet(twitter_v1.Tweet):
    edit_info: _Edits | None = None


class _Entry(_Tweet):
    """The oldest archives have their tweets bare."""

    tweet: _Tweet | None = None
    account: _Account | None = None
    follower: _Account | None = None
    following: _Account | None = None


_entry = json.Decoder(_Entry).decode


def part(head: bytes) -> str | None:
    """Which of an archive's files starts so, if any."""
    return match[1].decode() if (match := _SCRIPT.match(head)) else None


def has_events(part: str) -> bool:
    return part in _WITH_EVENTS


def array(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for number, chunk in enumerate(chunks):
        script = None if number else _SCRIPT.match(chunk)
        yield b"\n" * script[0].count(b"\n") + chunk[script.end() :] if script else chunk


def owner(entry: bytes) -> str | None:
    """From the entry in account.js."""
    account = _entry(entry).account
    return account.account_id if account else None


def recognises(keys: Set[str]) -> bool:
    return len(keys) == 1 and keys <= {"tweet", "follower", "following"}


def read(message: bytes, found: EventCollector) -> None:
    entry, owner = _entry(message), found.options.owner
    tweet = entry.tweet or entry
    if entry.account:
        found.profile(entry.account.account_id, None, entry.account.username, created=entry.account.created_at)
    elif not (entry.follower or entry.following or tweet.full_text is not None):
        raise Unreadable("not a tweet, follower, following or account of a Twitter archive")
    elif not owner:
        raise Unowned("put the archive's account.js beside this file, or give --owner ACCOUNT")
    elif entry.follower:
        found.follow(entry.follower.account_id, owner)
    elif entry.following:
        found.follow(owner, entry.following.account_id)
    else:
        first_version = tweet.edit_info.edit.initial_tweet_id if tweet.edit_info and tweet.edit_info.edit else None
        twitter_v1.read_tweet(tweet, owner, first_version or tweet.key, found)
