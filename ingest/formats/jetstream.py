"""Read Bluesky's Jetstream, in both its wire formats. An account's id is its DID."""

from collections.abc import Set

from msgspec import Raw, Struct, field, json

from ingest.formats.collector import EventCollector, Time, Unreadable

POST, REPOST, FOLLOW = COLLECTIONS = ("app.bsky.feed.post", "app.bsky.feed.repost", "app.bsky.graph.follow")
"""These are the collections that hold events."""

_TAKEDOWNS = ("takendown", "suspended")


class _Link(Struct, gc=False):
    """A link is the address of a record or of a web page."""

    uri: str = ""


class _Feature(Struct, gc=False):
    """A feature is a link, a mention or a hashtag."""

    uri: str | None = None
    did: str | None = None
    tag: str | None = None


class _Facet(Struct, gc=False):
    """A facet gives the features of one span of a post's text."""

    features: list[_Feature] = []


class _Embed(Struct, gc=False):
    """An embed may hold a link card, directly or beside a quoted post."""

    external: _Link | None = None
    media: "_Embed | None" = None


class _Reply(Struct, gc=False):
    """A reply names the post that it answers."""

    parent: _Link | None = None


class _Post(Struct, gc=False):
    """Holds the record of a post."""

    text: str | None = None
    facets: list[_Facet] | None = None
    tags: list[str] | None = None
    embed: _Embed | None = None
    reply: _Reply | None = None


class _Repost(Struct, gc=False):
    """Holds the record of a repost, whose subject is the original."""

    subject: _Link


class _Follow(Struct, gc=False):
    """Holds the record of a follow, whose subject is the followed DID."""

    subject: str


class _Commit(Struct, gc=False):
    """A commit creates, updates or deletes the record with the key `rkey` in a collection."""

    operation: str | None = None
    collection: str | None = None
    rkey: str | None = None
    record: Raw = Raw(b"null")  # Its shape depends on the collection, which any application may define.


class _Identity(Struct, gc=False):
    """An identity event gives an account's current handle."""

    handle: str | None = None


class _Account(Struct, gc=False):
    """An account event says whether an account is active and, if not, why."""

    active: bool
    status: str | None = None


class _Frame(_Commit):
    """A frame of version 1 has a `commit`. One of version 2 has a `payload`, with a commit's fields directly in it."""

    type: str = field(name="$type", default="")
    payload: "_Frame | None" = None
    kind: str | None = None
    did: str | None = None
    time_us: Time = None
    time: str | None = None
    commit: _Commit | None = None
    identity: _Identity | None = None
    account: _Account | None = None


_decode_frame = json.Decoder(_Frame).decode
_decode_post = json.Decoder(_Post).decode
_decode_repost = json.Decoder(_Repost).decode
_decode_follow = json.Decoder(_Follow).decode


def recognise(keys: Set[str]) -> bool:
    """Tell whether these are the keys of a frame of either version."""
    return keys >= {"did", "time_us"} or ("$type" in keys and not keys.isdisjoint(("payload", "error", "seq")))


def read(message: bytes, collector: EventCollector) -> None:
    """Collect the event in a frame. It gets the server's time, since a client may write any time into its record."""
    frame = _decode_frame(message)
    frame = frame.payload or frame
    time, commit = frame.time_us or frame.time, frame.commit or frame
    if commit.collection:
        _read_commit(frame.did, time, commit, collector)
    elif frame.identity and frame.identity.handle not in (None, "handle.invalid"):
        collector.profile(frame.did, time, frame.identity.handle)
    elif frame.account:
        _read_account(frame.did, time, frame.account, collector)
    elif (kind := frame.kind or frame.type.rpartition("#")[2]) and kind != "commit":
        collector.skip(kind)
    else:
        raise Unreadable("not a Jetstream event")


def _read_commit(did: str | None, time: Time, commit: _Commit, collector: EventCollector) -> None:
    collection, deleted = commit.collection, commit.operation == "delete"
    if collection not in COLLECTIONS:
        collector.skip(str(collection))
    elif not commit.rkey:
        raise Unreadable("rkey is missing")
    elif collection == FOLLOW and deleted:
        collector.follow(did, None, time, commit.rkey, "unfollow")
    elif collection == FOLLOW:
        collector.follow(did, _decode_follow(commit.record).subject, time, commit.rkey)
    elif deleted:
        collector.delete(did, f"{collection}/{commit.rkey}")
    elif collection == REPOST:
        author = _author(_decode_repost(commit.record).subject)
        collector.tweet(did, f"{collection}/{commit.rkey}", time, None, [author], repost=True)
    else:
        _read_post(did, f"{collection}/{commit.rkey}", time, _decode_post(commit.record), collector)


def _read_post(did: str | None, id: str, time: Time, post: _Post, collector: EventCollector) -> None:
    features = [feature for facet in post.facets or () for feature in facet.features]
    mentions = [feature.did for feature in features if feature.did]
    tags = [feature.tag for feature in features if feature.tag] + (post.tags or [])
    urls = [feature.uri for feature in features if feature.uri]
    # On other platforms a reply mentions the account that it answers.
    if post.reply and post.reply.parent and (parent := _author(post.reply.parent)) not in (did, *mentions):
        mentions.append(parent)
    if post.embed and (card := (post.embed.media or post.embed).external) and card.uri not in urls:
        urls.append(card.uri)
    collector.tweet(did, id, time, post.text, mentions or None, tags or None, urls or None, repost=False)


def _read_account(did: str | None, time: Time, account: _Account, collector: EventCollector) -> None:
    """Collect a takedown, the withdrawal of takedowns from an active account, or a deletion."""
    if account.active:
        for status in _TAKEDOWNS:
            collector.platform_label(did, time, status, "atproto", is_active=False)
        if collector.options.spam_labels.isdisjoint(_TAKEDOWNS):
            collector.skip("active account")
    elif account.status in _TAKEDOWNS:
        collector.platform_label(did, time, account.status, "atproto")
    elif account.status == "deleted":
        collector.account_deleted(did)
    else:
        collector.skip(f"{account.status or 'inactive'} account")


def _author(record: _Link) -> str:
    """Return the DID in the address of a record."""
    return record.uri.removeprefix("at://").partition("/")[0]
