"""Read TwiBot-20, which has for each user a profile, recent tweets, a sample of neighbours, and perhaps a label."""

from collections.abc import Set
from itertools import count

from msgspec import Struct, field, json

from ingest.formats.collector import EventCollector, Id, Unreadable
from ingest.formats.twitter_v1 import unescape

_LABELS = {"1": "spammer", "0": "genuine"}


class _Profile(Struct, gc=False):
    """A profile has the fields of Twitter's API 1.1, as padded text."""

    screen_name: Id = None
    followers_count: Id = None
    friends_count: Id = None
    created_at: Id = None


class _Neighbours(Struct, gc=False):
    """Holds samples of the accounts that a user follows and is followed by."""

    following: list[str | int] | None = None
    follower: list[str | int] | None = None


class _User(Struct, gc=False):
    """A user is one element of the data set's array."""

    id: str | int = field(name="ID")
    profile: _Profile | None = None
    tweet: list[str | None] | None = None
    neighbor: _Neighbours | None = None
    label: Id = None


_decode_user = json.Decoder(_User).decode


def recognise(keys: Set[str]) -> bool:
    """Tell whether these are the keys of a user."""
    return keys >= {"ID", "profile"}


def read(message: bytes, collector: EventCollector) -> None:
    """Collect one user's label, profile, tweets and follows."""
    user = _decode_user(message)
    if user.label is not None:
        if str(user.label) not in _LABELS:
            raise Unreadable(f'label "{str(user.label)[:60]}" is neither 0 nor 1')
        collector.label(user.id, None, _LABELS[str(user.label)], "twibot-20")
    if profile := user.profile:
        fields = profile.screen_name, profile.followers_count, profile.friends_count, profile.created_at
        collector.profile(user.id, None, *map(_unpad, fields))
    # Tweets have no ids, and a user may repeat a text, so each is known by its place in the list.
    texts = [unescape((text or "").removesuffix("\n")) for text in user.tweet or ()]
    collector.plain_tweets(user.id, zip(map(str, count()), texts, strict=False))
    if neighbours := user.neighbor:
        for followed in neighbours.following or ():
            collector.follow(user.id, followed)
        for follower in neighbours.follower or ():
            collector.follow(follower, user.id)


def _unpad(value: Id) -> str | None:
    """Return a value of a profile, which Python printed with a space after it, and as None if it was missing."""
    return None if (text := str(value).strip()) == "None" else text
