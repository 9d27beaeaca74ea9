"""Twitter's API 1.1: tweets, users, pages of either, and a stream's notices."""

import re
from collections.abc import Set

from msgspec import Struct, json

from ingest.files.json_files import outline
from ingest.formats.collector import Count, EventCollector, Id, Time, Unreadable

_NOTICES = ("limit", "scrub_geo", "status_withheld", "user_withheld", "warning", "disconnect", "direct_message")
_RETWEET = re.compile(r"RT @(\w+): ")


class _Named(Struct, gc=False):
    id: str | int | float | None = None
    id_str: str | None = None

    @property
    def key(self) -> Id:
        """The number may have been rounded on its way, and if it is a float, it was."""
        return self.id_str or (None if isinstance(self.id, float) else self.id)


class _User(_Named):
    screen_name: str | None = None
    followers_count: Count = None
    friends_count: Count = None
    created_at: str | None = None


class _Mention(_Named):
    screen_name: str = ""


class _Hashtag(Struct, gc=False):
    text: str


class _Url(Struct, gc=False):
    url: str | None = None
    expanded_url: str | None = None


class _Entities(Struct, gc=False):
    user_mentions: list[_Mention] | None = None
    hashtags: list[_Hashtag] | None = None
    urls: list[_Url] | None = None


class _Edits(Struct, gc=False):
    initial_tweet_id: Id = None


class Tweet(_User):
    text: str | None = None
    full_text: str | None = None
    entities: _Entities | None = None
    user: _User | None = None
    extended_tweet: "Tweet | None" = None
    retweeted_status: "Tweet | None" = None
    edit_history: _Edits | None = None


class _Deleted(_Named):
    user_id: Id = None
    user_id_str: str | None = None


class _Delete(Struct, gc=False):
    status: _Deleted | None = None


class _Message(Tweet):
    """A tweet, a user, a page, a notice or an event."""

    statuses: list[Tweet] | None = None
    results: list[Tweet] | None = None
    users: list[_User] | None = None
    ids: list[str | int] | None = None
    delete: _Delete | None = None
    event: str | None = None
    source: _User | str | int | None = None
    target: _User | str | int | None = None


_message = json.Decoder(_Message, strict=False).decode


def recognises(keys: Set[str]) -> bool:
    if "created_at" in keys and "user" in keys:
        return "text" in keys or "full_text" in keys
    if len(keys) == 1 and keys <= {*_NOTICES, "delete", "friends", "ids", "users"}:
        return True
    pairs = (("ids", "next_cursor"), ("users", "next_cursor"), ("results", "requestParameters"))
    return "statuses" in keys or any(keys >= set(some) for some in (*pairs, ("id", "screen_name"), ("event", "target")))


def read(message: bytes, found: EventCollector) -> None:
    it = _message(message)
    if it.text is not None or it.full_text is not None:
        _read_authored(it, found)
    elif it.delete and (status := it.delete.status):
        found.delete(status.user_id_str or status.user_id, status.key)
    elif it.event:
        _read_event(it.event, it.source, it.target, it.created_at, found)
    elif it.statuses is not None or it.results is not None:
        for tweet in it.statuses or it.results or ():
            _read_authored(tweet, found)
    elif it.ids is not None:
        found.listed(it.ids)
    elif it.users is not None:
        found.listed(user.key for user in it.users)
        for user in it.users:
            _read_user(user, None, found)
    elif it.screen_name:
        if found.options.followers_of or found.options.followed_by:
            found.listed([it.key])
        _read_user(it, None, found)
    else:
        _read_notice(message, found)


def read_tweet(tweet: Tweet, account: Id, id: Id, found: EventCollector) -> None:
    original = tweet.retweeted_status
    whole = (original or tweet).extended_tweet or original or tweet
    text, entities = whole.full_text or whole.text or "", whole.entities
    author = retweeted(tweet.full_text or tweet.text) if original else []
    if entities is None:
        found.tweet(account, id, tweet.created_at, unescaped(text, author), repost=True if original else None)
        return
    # A tweet that was cut links to itself.
    own = f"/i/web/status/{(original or tweet).key}"
    urls = [url for link in entities.urls or () if (url := link.expanded_url or link.url) and not url.endswith(own)]
    mentions = author + [mention.screen_name for mention in entities.user_mentions or () if mention.id_str != "-1"]
    tags = [tag.text for tag in entities.hashtags or ()]
    found.tweet(
        account, id, tweet.created_at, unescaped(text, author), mentions, tags, urls, True if original else None
    )


def retweeted(text: str | None) -> list[str]:
    """The handle that a retweet's text starts with, or none."""
    return [match[1]] if (match := _RETWEET.match(text or "")) else []


def unescaped(text: str, retweeted: list[str] | None = None) -> str:
    """Twitter escapes these three and no others. A retweet's own text is cut, so it is made anew from the original's."""
    if "&" in text:
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return f"RT @{retweeted[0]}: {text}" if retweeted else text


def _read_authored(tweet: Tweet, found: EventCollector) -> None:
    first_version = tweet.edit_history.initial_tweet_id if tweet.edit_history else None
    read_tweet(tweet, _read_user(tweet.user, tweet.created_at, found), first_version or tweet.key, found)


def _read_user(user: _User | Id, time: Time, found: EventCollector) -> Id:
    if not isinstance(user, _User):
        return user
    if user.screen_name:
        found.profile(user.key, time, user.screen_name, user.followers_count, user.friends_count, user.created_at)
    return user.key


def _read_event(event: str, source: _User | Id, target: _User | Id, time: Time, found: EventCollector) -> None:
    if event in ("follow", "unfollow"):
        ends = _read_user(source, time, found), _read_user(target, time, found)
        (found.follow if event == "follow" else found.unfollow)(*ends, time)
    elif event in ("user_suspend", "user_unsuspend"):
        found.judged(_read_user(target, time, found), time, "suspended", "twitter", stands=event == "user_suspend")
    elif event == "user_delete":
        found.account_deleted(target.key if isinstance(target, _User) else target)
    else:
        found.pass_over(event)


def _read_notice(message: bytes, found: EventCollector) -> None:
    notice = outline(message)
    if "friends" in notice:  # opens a user stream, with the accounts that its user follows
        found.listed(json.decode(notice["friends"], type=list[str | int]))
    elif "delete" in notice:
        found.pass_over("deleted direct_message")
    elif kinds := notice.keys() & _NOTICES:
        found.pass_over(min(kinds))
    else:
        raise Unreadable("not a tweet, user, page or notice of Twitter's API 1.1")
