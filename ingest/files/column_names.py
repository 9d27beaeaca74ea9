"""The usual names of the columns that enwalk reads, as databases, APIs and research data sets spell them."""

import re
from collections.abc import Mapping

UsualNames = Mapping[str, tuple[str, ...]]
"""For each of our fields, its other names from the likeliest down, in lower case and without separators."""

ACCOUNT_IDS = ("accountid", "userid", "useridstr", "authorid")
_HANDLES = ("screenname", "username", "userscreenname", "authorusername", "acct")
_ACCOUNT = (*ACCOUNT_IDS, "uid", "user", "author")
_TEXT = ("fulltext", "tweettext", "posttext", "tweet", "content", "body", "message")
_TIME = ("createdat", "timestamp", "datetime", "date", "created", "createdutc", "createdtime", "ts")

MIXED: UsualNames = {"account": _ACCOUNT, "target": ("targetid",), "text": _TEXT, "time": _TIME}
FOLLOW: UsualNames = {
    "follower": ("followerid",),
    "followed": ("followedid", "followee", "followeeid", "followingid", "following"),
    "time": ("followedat", *_TIME, "since"),
}
TWEET: UsualNames = {
    "id": ("tweetid", "postid", "statusid", "idstr", "commentid", "messageid"),
    "account": (*_ACCOUNT, *_HANDLES, "handle"),
    "text": _TEXT,
    "time": ("postedat", "tweettime", "tweetcreatedat", "publishedat", *_TIME),
}
PROFILE: UsualNames = {
    "account": (*ACCOUNT_IDS, "idstr", "id", "uid", "user", *_HANDLES),
    "handle": _HANDLES,
    "created": ("accountcreatedat", "usercreatedat", "createdat", "joined", "joinedat", "registered", "registeredat"),
    "followers": ("followerscount", "followercount"),
    "following": ("followingcount", "friendscount", "followscount"),
}
LABEL: UsualNames = {
    "account": (*_ACCOUNT, "id", *_HANDLES),
    "label": ("verdict", "class", "isspam", "isspammer", "isbot"),
    "time": ("labelledat", "labeledat", "timestamp", "datetime", "date"),
}

_OF_A_POST = ("text", *_TEXT)
_NOT_BESIDE = {
    # Beside a text, "id" is the post's, and beside a class it is a node's in some other graph.
    ("account", "id"): (*_OF_A_POST, "class"),
    ("account", "idstr"): _OF_A_POST,
    # These are the post's too.
    ("created", "createdat"): _OF_A_POST,
    # Beside an account, "following" is a count.
    ("followed", "following"): ("account", "handle", *_ACCOUNT, *_HANDLES),
}
_SEPARATORS = re.compile(r"[\s_.-]+")


def find(field: str, usual: UsualNames, titles: list[str], taken: set[int]) -> int | None:
    """Return the place of the likeliest column for a field, among lower-case titles whose places are not `taken`."""
    plain = [_SEPARATORS.sub("", title) for title in titles]
    for name in usual.get(field, ()):
        if (
            name in plain
            and plain.index(name) not in taken
            and set(plain).isdisjoint(_NOT_BESIDE.get((field, name), ()))
        ):
            return plain.index(name)
    return None
