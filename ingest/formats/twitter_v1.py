"""Read Twitter's API 1.1: tweets, users, pages of either, and the notices and events of a stream."""

import re
from collections.abc import Set

from msgspec import Struct, json

from ingest.files.json_files import top_level_fields
from ingest.formats.collector import Count, EventCollector, Id, Time, Unreadable

_NOTICES = ("limit", "scrub_geo", "status_withheld", "user_withheld", "warning", "disconnect", "direct_message")
_RETWEET = re.compile(r"RT @(\w+): ")


class _Identified(Struct, gc=False):
    """Most objects give their id twice, as a number and as text."""

    id: str | int | float | None = None
    id_str: str | None = None

    @property
    def exact_id(self) -> Id:
        """Return the id. The text is preferred, since the number may have been rounded, as a float surely was."""
        return self.id_str or (None if isinstance(self.id, float) else self.id)


class _User(_Identified):
    """A user has a handle and counts, unless the request asked for its id alone."""

    screen_name: str | None = None
    followers_count: Count = None
    friends_count: Count = None
    created_at: str | None = None


class _Mention(_Identified):
    """A mention has the id -1 if no account has its handle."""

    screen_name: str = ""


class _Hashtag(Struct, gc=False):
    """A hashtag is given without its sign."""

    text: str


class Url(Struct, gc=False):
    """A link has Twitter's short address and the one that it leads to, in both versions of the API."""

    url: str | None = None
    expanded_url: str | None = None


class _Entities(Struct, gc=False):
    """The entities of a tweet are what Twitter found in its text."""

    user_mentions: list[_Mention] | None = None
    hashtags: list[_Hashtag] | None = None
    urls: list[Url] | None = None


class _Edits(Struct, gc=False):
    """The edit history names the first version of a tweet."""

    initial_tweet_id: Id = None


class Tweet(_User):
    """A tweet has these fields in API 1.1 and in an archive."""

    text: str | None = None
    full_text: str | None = None
    entities: _Entities | None = None
    user: _User | None = None
    extended_tweet: "Tweet | None" = None
    retweeted_status: "Tweet | None" = None
    edit_history: _Edits | None = None


class _Deleted(_Identified):
    """Names a deleted tweet and its author."""

    user_id: Id = None
    user_id_str: str | None = None


class _Delete(Struct, gc=False):
    """A delete notice has no `status` if it is about a direct message."""

    status: _Deleted | None = None


class _Message(Tweet):
    """A message is a tweet, a user, a page, a notice or an event."""

    statuses: list[Tweet] | None = None
    results: list[Tweet] | None = None
    users: list[_User] | None = None
    ids: list[str | int] | None = None
    delete: _Delete | None = None
    event: str | None = None
    source: _User | str | int | None = None
    target: _User | str | int | None = None


_decode_message = json.Decoder(_Message, strict=False).decode


def recognise(keys: Set[str]) -> bool:
    """Tell whether these are the keys of a message of API 1.1."""
    if "created_at" in keys and "user" in keys:
        return "text" in keys or "full_text" in keys
    if len(keys) == 1 and keys <= {*_NOTICES, "delete", "friends", "ids", "users"}:
        return True
    pairs = (("ids", "next_cursor"), ("users", "next_cursor"), ("results", "requestParameters"))
    return "statuses" in keys or any(keys >= set(some) for some in (*pairs, ("id", "screen_name"), ("event", "target")))


def read(message: bytes, collector: EventCollector) -> None:
    """Collect the events in a message, whose kind shows in the fields that it has."""
    decoded = _decode_message(message)
    if decoded.text is not None or decoded.full_text is not None:
        _read_tweet_and_author(decoded, collector)
    elif decoded.delete and (status := decoded.delete.status):
        collector.delete(status.user_id_str or status.user_id, status.exact_id)
    elif decoded.event:
        _read_event(decoded.event, decoded.source, decoded.target, decoded.created_at, collector)
    elif decoded.statuses is not None or decoded.results is not None:
        for tweet in decoded.statuses or decoded.results or ():
            _read_tweet_and_author(tweet, collector)
    elif decoded.ids is not None:
        collector.list_members(decoded.ids)
    elif decoded.users is not None:
        collector.list_members(user.exact_id for user in decoded.users)
        for user in decoded.users:
            _read_user(user, None, collector)
    elif decoded.screen_name:
        if collector.options.followers_of or collector.options.followed_by:
            collector.list_members([decoded.exact_id])
        _read_user(decoded, None, collector)
    else:
        _read_notice(message, collector)


def read_tweet(tweet: Tweet, account: Id, id: Id, collector: EventCollector) -> None:
    """Collect a tweet under the given account and id. A retweet gets the full text and links of its original."""
    original = tweet.retweeted_status
    full = (original or tweet).extended_tweet or original or tweet
    author = retweeted_handle(tweet.full_text or tweet.text) if original else []
    text, repost = unescape(full.full_text or full.text or "", author), True if original else None
    if (entities := full.entities) is None:
        collector.tweet(account, id, tweet.created_at, text, repost=repost)
        return
    # A tweet that was cut links to itself.
    own = f"/i/web/status/{(original or tweet).exact_id}"
    urls = [url for link in entities.urls or () if (url := link.expanded_url or link.url) and not url.endswith(own)]
    mentions = author + [mention.screen_name for mention in entities.user_mentions or () if mention.id_str != "-1"]
    tags = [tag.text for tag in entities.hashtags or ()]
    collector.tweet(account, id, tweet.created_at, text, mentions, tags, urls, repost)


def retweeted_handle(text: str | None) -> list[str]:
    """Return a list with the handle that a retweet's text starts with, or an empty list."""
    return [match[1]] if (match := _RETWEET.match(text or "")) else []


def unescape(text: str, author: list[str] | None = None) -> str:
    """Undo the three escapes that Twitter makes, and put "RT @author: " before the text of a retweet.

    A retweet's own text is cut, so it is rebuilt from the original's text and `author`, which `retweeted_handle` gives.
    """
    if "&" in text:
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return f"RT @{author[0]}: {text}" if author else text


def _read_tweet_and_author(tweet: Tweet, collector: EventCollector) -> None:
    first_version = tweet.edit_history.initial_tweet_id if tweet.edit_history else None
    read_tweet(tweet, _read_user(tweet.user, tweet.created_at, collector), first_version or tweet.exact_id, collector)


def _read_user(user: _User | Id, time: Time, collector: EventCollector) -> Id:
    """Collect a user's profile if the message has more than an id, and return the id."""
    if not isinstance(user, _User):
        return user
    if handle := user.screen_name:
        collector.profile(user.exact_id, time, handle, user.followers_count, user.friends_count, user.created_at)
    return user.exact_id


def _read_event(event: str, source: _User | Id, target: _User | Id, time: Time, collector: EventCollector) -> None:
    if event in ("follow", "unfollow"):
        collector.follow(_read_user(source, time, collector), _read_user(target, time, collector), time, type=event)
    elif event in ("user_suspend", "user_unsuspend"):
        account = _read_user(target, time, collector)
        collector.platform_label(account, time, "suspended", "twitter", is_active=event == "user_suspend")
    elif event == "user_delete":
        collector.account_deleted(target.exact_id if isinstance(target, _User) else target)
    else:
        collector.skip(event)


def _read_notice(message: bytes, collector: EventCollector) -> None:
    notice = top_level_fields(message)
    if "friends" in notice:  # A user stream opens with the accounts that its user follows.
        collector.list_members(json.decode(notice["friends"], type=list[str | int]))
    elif "delete" in notice:
        collector.skip("deleted direct_message")
    elif kinds := notice.keys() & _NOTICES:
        collector.skip(min(kinds))
    else:
        raise Unreadable("not a tweet, user, page or notice of Twitter's API 1.1")
