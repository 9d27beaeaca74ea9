"""Define the kinds of table that enwalk reads, with the titles that other programs give their columns."""

from collections.abc import Mapping
from dataclasses import replace

from graphstore.runtime.errors import EnwalkError
from ingest.events import FIELDS
from ingest.files.headers import Header, Shape

PROFILE_FIELDS = ("handle", "created", "followers", "following")

_ACCOUNT_IDS = ("accountid", "userid", "useridstr", "authorid")
_HANDLES = ("screenname", "username", "userscreenname", "authorusername", "acct")
_ACCOUNT = (*_ACCOUNT_IDS, "uid", "user", "author")
_TEXT = ("fulltext", "tweettext", "posttext", "tweet", "content", "body", "message")
_TIME = ("createdat", "timestamp", "datetime", "date", "created", "createdutc", "createdtime", "ts")

_MIXED_ALIASES = {"account": _ACCOUNT, "target": ("targetid",), "text": _TEXT, "time": _TIME}
_FOLLOW_ALIASES = {
    "follower": ("followerid",),
    "followed": ("followedid", "followee", "followeeid", "followingid", "following"),
    "time": ("followedat", *_TIME, "since"),
}
_TWEET_ALIASES = {
    "id": ("tweetid", "postid", "statusid", "idstr", "commentid", "messageid"),
    "account": (*_ACCOUNT, *_HANDLES, "handle"),
    "text": _TEXT,
    "time": ("postedat", "tweettime", "tweetcreatedat", "publishedat", *_TIME),
}
_PROFILE_ALIASES = {
    "account": (*_ACCOUNT_IDS, "idstr", "id", "uid", "user", *_HANDLES),
    "handle": _HANDLES,
    "created": ("accountcreatedat", "usercreatedat", "createdat", "joined", "joinedat", "registered", "registeredat"),
    "followers": ("followerscount", "followercount"),
    "following": ("followingcount", "friendscount", "followscount"),
}
_LABEL_ALIASES = {
    "account": (*_ACCOUNT, "id", *_HANDLES),
    "label": ("verdict", "class", "isspam", "isspammer", "isbot"),
    "time": ("labelledat", "labeledat", "timestamp", "datetime", "date"),
}

# Beside a text, an id and a creation time are the post's. Beside a class, "id" is a node's in some other graph.
_ACCOUNT_CONFLICTS = {"id": ("text", *_TEXT, "class"), "idstr": ("text", *_TEXT), "createdat": ("text", *_TEXT)}
# Beside an account, "following" is a count.
_FOLLOW_CONFLICTS = {"following": ("account", "handle", *_ACCOUNT, *_HANDLES)}

FOLLOWS = Shape("follow", ("follower", "followed"), ("time",), ("key",), _FOLLOW_ALIASES, _FOLLOW_CONFLICTS)
EDGES = Shape("edge", ("source", "target"), ("weight",))
ACCOUNT_LIST = Shape("accounts", ("account",), aliases={"account": (*_ACCOUNT_IDS, "id")}, conflicts=_ACCOUNT_CONFLICTS)
UNDIRECTED = (EDGES, Shape("edge", ("source_id", "target_id")))
"""These shapes do not say who follows whom, so an ingest refuses them."""

_MIXED = Shape("event", ("type", "account", "target"), tuple(FIELDS), aliases=_MIXED_ALIASES)
_TWEET_EXTRAS = ("mentions", "hashtags", "urls", "repost", "source", *PROFILE_FIELDS)
_TWEETS = Shape("tweet", ("id", "account", "text"), ("time", "label"), _TWEET_EXTRAS, _TWEET_ALIASES)
_PROFILES = Shape("profile", (), ("time", *PROFILE_FIELDS, "label"), ("source",), _PROFILE_ALIASES, _ACCOUNT_CONFLICTS)
_LABELS = Shape("label", ("account", "label"), ("time", "source"), (), _LABEL_ALIASES, _ACCOUNT_CONFLICTS)
_ANY_PROFILES = [replace(_PROFILES, required=("account", name)) for name in PROFILE_FIELDS]
_EVENT_SHAPES = [_MIXED, FOLLOWS, _TWEETS, *_ANY_PROFILES, _LABELS]
WITHOUT_ALIASES = [replace(shape, aliases={}) for shape in _EVENT_SHAPES]
"""The shapes of events, as they are recognised by our own field names alone."""


def candidates(mapping: Mapping[str, str]) -> list[Shape]:
    """Return the shapes of events in the order of preference. A user who maps `type` has a table of mixed events."""
    return [replace(_MIXED, required=("type", "account")), *_EVENT_SHAPES] if "type" in mapping else _EVENT_SHAPES


def undirected_error(place: str, header: Header) -> EnwalkError:
    """Return the error for a table with one of the UNDIRECTED shapes."""
    one, other = header.shape.required
    return EnwalkError(
        f"{place}: {one},{other} does not say who follows whom; give --columns follower={one},followed={other} "
        "or the reverse, or give the file to enwalk embed."
    )
