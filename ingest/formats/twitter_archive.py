"""Read the archive that Twitter gives an account's owner. Its files are scripts, of which only the array is read."""

import re
from collections.abc import Set

from msgspec import Struct, json

from ingest.formats import twitter_v1
from ingest.formats.collector import NO_OWNER, EventCollector, Unreadable

SCRIPT = re.compile(rb"\s*window\.YTD\.(\w+)\.part\d+\s*=")
"""Matches the start of one of the archive's files, and captures the name of its part."""
PARTS_WITH_EVENTS = ("account", "tweet", "tweets", "follower", "following")


class _Account(Struct, gc=False, rename="camel"):
    """An account's email address and phone number are left out, so that they are never decoded."""

    account_id: str
    username: str | None = None
    created_at: str | None = None


class _Version(Struct, gc=False, rename="camel"):
    """An edited version of a tweet names the first version."""

    initial_tweet_id: str | None = None


class _Edits(Struct, gc=False):
    """The edit history has `edit` only if the tweet is not the first version."""

    edit: _Version | None = None


class _Tweet(twitter_v1.Tweet):
    """A tweet in an archive is one of API 1.1, with its edit history under another name."""

    edit_info: _Edits | None = None


class _Entry(_Tweet):
    """An entry wraps one item, except in the oldest archives, where it is itself a tweet."""

    tweet: _Tweet | None = None
    account: _Account | None = None
    follower: _Account | None = None
    following: _Account | None = None


_decode_entry = json.Decoder(_Entry).decode


def strip_script(head: bytes) -> bytes:
    """Remove the assignment before the array, but not its line ends, so that the line numbers stay right."""
    script = SCRIPT.match(head)
    return b"\n" * script[0].count(b"\n") + head[script.end() :] if script else head


def read_owner(entry: bytes) -> str | None:
    """Return the id in the entry of account.js."""
    account = _decode_entry(entry).account
    return account.account_id if account else None


def recognise(keys: Set[str]) -> bool:
    """Tell whether these are the keys of an entry."""
    return len(keys) == 1 and keys <= {"tweet", "follower", "following"}


def read(message: bytes, collector: EventCollector) -> None:
    """Collect the account's profile, or a tweet or a follow of the owner whom the options name."""
    entry, owner = _decode_entry(message), collector.options.owner
    tweet = entry.tweet or entry
    if entry.account:
        collector.profile(entry.account.account_id, None, entry.account.username, created=entry.account.created_at)
    elif not (entry.follower or entry.following or tweet.full_text is not None):
        raise Unreadable("not a tweet, follower, following or account of a Twitter archive")
    elif not owner:
        raise Unreadable(f"{NO_OWNER}: put the archive's account.js beside this file, or give --owner ACCOUNT")
    elif entry.follower:
        collector.follow(entry.follower.account_id, owner)
    elif entry.following:
        collector.follow(owner, entry.following.account_id)
    else:
        first_version = tweet.edit_info.edit.initial_tweet_id if tweet.edit_info and tweet.edit_info.edit else None
        twitter_v1.read_tweet(tweet, owner, first_version or tweet.exact_id, collector)
