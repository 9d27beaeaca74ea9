"""TwiBot-20: for each user a profile, recent tweets, a sample of neighbours, and perhaps a label."""

from collections.abc import Set
from itertools import count

from msgspec import Struct, field, json

from ingest.formats.collector import EventCollector, Id, Unreadable
from ingest.formats.twitter_v1 import unescaped

_LABELS = {"1": "spammer", "0": "genuine"}


class _Profile(Struct, gc=False):
    screen_name: Id = None
    followers_count: Id = None
    friends_count: Id = None
    created_at: Id = None


class _Neighbours(Struct, gc=False):
    following: list[str | int] | None = None
    follower: list[str | int] | None = None


class _User(Struct, gc=False):
    id: str | int = field(name="ID")
    profile: _Profile | None = None
    tweet: list[str | None] | None = None
    neighbor: _Neighbours | None = None
    label: Id = None


_user = json.Decoder(_User).decode


def recognises(keys: Set[str]) -> bool:
    return keys >= {"ID", "profile"}


def read(message: bytes, found: EventCollector) -> None:
    user = _user(message)
    if user.label is not None:
        if str(user.label) not in _LABELS:
            raise Unreadable(f'label "{str(user.label)[:60]}" is neither 0 nor 1')
        found.label(user.id, None, _LABELS[str(user.label)], "twibot-20")
    if profile := user.profile:
        fields = profile.screen_name, profile.followers_count, profile.friends_count, profile.created_at
        found.profile(user.id, None, *map(_bare, fields))
    # Tweets have no ids, and a user may repeat a text, so each is known by its place in the list.
    texts = [unescaped((text or "").removesuffix("\n")) for text in user.tweet or ()]
    found.bare_tweets(user.id, zip(map(str, count()), texts, strict=False))
    if neighbours := user.neighbor:
        for followed in neighbours.following or ():
            found.follow(user.id, followed)
        for follower in neighbours.follower or ():
            found.follow(follower, user.id)


def _bare(value: Id) -> str | None:
    """Each value was printed by Python, with a space after it."""
    return None if (text := str(value).strip()) == "None" else text
