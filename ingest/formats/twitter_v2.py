"""Read Twitter's API 2: pages, lines of a stream, and what twarc saves of them, flattened or not.

X has renamed the fields that said "tweet" to say "post". Saved data has either spelling, so both are read.
"""

import re
from collections.abc import Set

from msgspec import Struct, field, json

from ingest.formats.collector import Count, EventCollector, Id, Time, Unreadable
from ingest.formats.options import ReadOptions
from ingest.formats.twitter_v1 import Url, retweeted_handle, unescape

_LIST = re.compile(r"/2/users/(\d+)/(followers|following)\b")
_PICTURES = ("pic.twitter.com/", "pic.x.com/")
_OLD_FIELDS = ("edit_history_tweet_ids", "note_tweet", "referenced_tweets")
_ONLY_IN_TWEETS = (*_OLD_FIELDS, *(name.replace("tweet", "post") for name in _OLD_FIELDS), "__twarc")


class _Url(Url):
    """A link also has the address that is shown, by which a picture is recognised."""

    display_url: str | None = None


class _Mention(Struct, gc=False):
    """A mention names an account by its handle."""

    username: str | None = None


class _Hashtag(Struct, gc=False):
    """A hashtag is given without its sign."""

    tag: str


class _Entities(Struct, gc=False):
    """The entities of a tweet are what Twitter found in its text."""

    urls: list[_Url] | None = None
    mentions: list[_Mention] | None = None
    hashtags: list[_Hashtag] | None = None


class _Metrics(Struct, gc=False):
    """Holds the counts of a user."""

    followers_count: Count = None
    following_count: Count = None


class _Item(Struct, gc=False):
    """An item is a tweet or a user."""

    id: Id = None
    created_at: str | None = None
    username: str | None = None
    public_metrics: _Metrics | None = None
    text: str | None = None
    entities: _Entities | None = None
    note_post: "_Item | None" = None
    note_tweet: "_Item | None" = None
    author_id: Id = None
    author: "_Item | None" = None
    edit_history_post_ids: list[str] | None = None
    edit_history_tweet_ids: list[str] | None = None
    referenced_posts: "list[_Item] | None" = None
    referenced_tweets: "list[_Item] | None" = None
    type: str | None = None


class _Includes(Struct, gc=False):
    """A page includes the users and tweets that its items refer to."""

    users: list[_Item] | None = None
    posts: list[_Item] | None = None
    tweets: list[_Item] | None = None


class _Request(Struct, gc=False):
    """twarc notes what it asked for, and when."""

    url: str = ""
    retrieved_at: str | None = None


class _Empty(Struct, gc=False):
    """Stands for an object of which only the presence matters."""


class _Message(_Item):
    """A message is a page, a line of a stream, or a single flattened item."""

    data: list[_Item] | _Item | None = None
    includes: _Includes | None = None
    request: _Request | None = field(name="__twarc", default=None)
    meta: _Empty | None = None
    errors: list[_Empty] | None = None


_decode_message = json.Decoder(_Message).decode


def recognise(keys: Set[str]) -> bool:
    """Tell whether these are the keys of a page, a tweet or a user of API 2."""
    if keys and keys <= {"data", "includes", "meta", "errors", "matching_rules", "__twarc"}:
        return True
    is_tweet = "text" in keys and (keys >= {"author_id", "created_at"} or not keys.isdisjoint(_ONLY_IN_TWEETS))
    return "id" in keys and (is_tweet or keys >= {"username", "name"})


def read(message: bytes, collector: EventCollector) -> None:
    """Collect the tweets and users in a message. Those that it only includes serve to complete them."""
    page = _decode_message(message)
    if page.data is None and (page.meta or page.errors):
        collector.skip("error" if page.errors else "empty page")
        return
    items = page.data if isinstance(page.data, list) else [page.data or page]
    if any(item.text is None and item.username is None for item in items):
        raise Unreadable("not a tweet, user or page of Twitter's API 2")
    fetched = page.request.retrieved_at if page.request else None
    if users := [item for item in items if item.text is None]:
        collector.list_members((user.id for user in users), _with_owner(collector.options, page.request))
        for user in users:
            _read_user(user, fetched, collector)
    includes = page.includes or _Includes()
    authors = {user.id: user for user in includes.users or ()}
    originals = {tweet.id: tweet for tweet in (*(includes.tweets or ()), *(includes.posts or ()))}
    for tweet in items:
        if tweet.text is not None:
            author = tweet.author or authors.get(tweet.author_id)
            _read_tweet(tweet, tweet.author_id or (author.id if author else None), originals, collector)
            if author and author.username:
                _read_user(author, fetched or tweet.created_at, collector)


def _read_tweet(tweet: _Item, account: Id, originals: dict[Id, _Item], collector: EventCollector) -> None:
    """Collect a tweet under the id of its first version. A retweet gets the full text and links of its original."""
    full, author, repost = tweet, [], None
    for other in tweet.referenced_posts or tweet.referenced_tweets or ():
        if other.type == "retweeted":
            original, repost = originals.get(other.id, other), True
            if original.text is not None:
                full, author = original, retweeted_handle(tweet.text)
    full = full.note_post or full.note_tweet or full
    text = unescape(full.text or "", author)
    versions = tweet.edit_history_post_ids or tweet.edit_history_tweet_ids
    id = versions[0] if versions else tweet.id
    if (entities := full.entities) is None:
        collector.tweet(account, id, tweet.created_at, text, repost=repost)
        return
    # A tweet's own pictures are among its links here, and not in API 1.1.
    links = (link for link in entities.urls or () if not (link.display_url or "").startswith(_PICTURES))
    urls = [url for link in links if (url := link.expanded_url or link.url)]
    mentions = author + [mention.username for mention in entities.mentions or () if mention.username]
    tags = [tag.tag for tag in entities.hashtags or ()]
    collector.tweet(account, id, tweet.created_at, text, mentions, tags, urls, repost)


def _read_user(user: _Item, time: Time, collector: EventCollector) -> None:
    counts = user.public_metrics or _Metrics()
    collector.profile(user.id, time, user.username, counts.followers_count, counts.following_count, user.created_at)


def _with_owner(options: ReadOptions, request: _Request | None) -> ReadOptions:
    """Return the options with the owner of a list, if twarc has noted a request that names one."""
    if request is None or not request.url:
        return options
    if not (match := _LIST.search(request.url)):
        return ReadOptions(profiles_only=True)
    return ReadOptions(followers_of=match[1]) if match[2] == "followers" else ReadOptions(followed_by=match[1])
