"""Read Mastodon's statuses and accounts, from its REST API, its streams and its admin webhooks."""

import re
from collections.abc import Iterable, Iterator, Set
from html import unescape
from urllib.parse import unquote

import idna
from msgspec import Raw, Struct, json, structs

from ingest.files import json_repair
from ingest.files.json_files import MAX_MESSAGE_BYTES, Messages
from ingest.files.lines import blocks, is_text
from ingest.formats.collector import NO_OWNER, EventCollector, Id, Time, Unreadable
from ingest.formats.options import ReadOptions

EVENT_STREAM = re.compile(rb"(?:\s*+(?::|data:|id:|retry:)[^\r\n]*+)*+\s*event: ?[\w.]+\s+data:")
"""Matches the start of a saved stream of server-sent events."""

_HOST = re.compile(r"https?://([^/?#]+)")
_BREAK = re.compile(r"<br ?/?>|</(?:p|li|blockquote|pre)>")
_SPAN = re.compile(r"</?span[^<>]*>")
_ANCHOR = re.compile(r"<a(\s[^<>]*)>([^<]*)")
_HREF = re.compile(r'\shref="([^"]*)"')
_TAG = re.compile(r"<[^<>]*>")


class _Account(Struct, gc=False):
    """These fields describe an account, or a mention of one."""

    acct: str | None = None
    url: str | None = None
    created_at: str | None = None
    followers_count: int | None = None
    following_count: int | None = None


class _Tag(Struct, gc=False):
    """A tag is a hashtag of a status."""

    name: str


class _Entity(_Account):
    """An entity is a status, an account, a notification, a report, an admin's view, or a frame around one of them."""

    id: Id = None
    account: "_Entity | None" = None
    # A status:
    content: str | None = None
    spoiler_text: str | None = None
    edited_at: str | None = None
    reblog: "_Entity | None" = None
    mentions: list[_Account] | None = None
    tags: list[_Tag] | None = None
    # A notification, an admin's view, and a report:
    type: str | None = None
    suspended: bool | None = None
    silenced: bool | None = None
    target_account: "_Entity | None" = None
    # A frame of a stream, and a webhook:
    event: str | None = None
    payload: str | int | None = None
    object: Raw = Raw()


_decode_entity = json.Decoder(_Entity).decode


def account_id(acct: str, url: str | None = None) -> str | None:
    """Return user@domain in lower case, with the domain in ASCII.

    A server's own accounts get the host of their `url`.
    """
    user, _, domain = acct.removeprefix("@").lower().partition("@")
    if not domain and (host := _HOST.match(url or "")):
        domain = host[1].lower()
    try:
        domain = domain if domain.isascii() else idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        return None
    return f"{user}@{domain}" if user and domain else None


def split_event_stream(chunks: Iterable[bytes]) -> Iterator[Messages]:
    """Yield each server-sent event as the message that the WebSocket would have sent. Its data is on one line."""
    event = None
    for block in blocks(chunks, MAX_MESSAGE_BYTES):
        values, numbers = [], []
        for number, line in enumerate(block.lines, block.first):
            if line.startswith(b"event:"):
                event = line[6:].strip().decode(errors="replace")
            elif line.strip() and not line.startswith((b":", b"id:", b"retry:")):
                if event and line.startswith(b"data:") and is_text(line):
                    line = json.encode({"event": event, "payload": line[5:].strip().decode()})
                values.append(line)
                numbers.append(number)
                event = None
        yield Messages(values, numbers)


def recognise(keys: Set[str]) -> bool:
    """Tell whether these are the keys of one of Mastodon's entities."""
    if "event" in keys:
        return not keys.isdisjoint(("stream", "payload", "object"))
    if keys >= {"id", "account", "created_at"}:
        return not keys.isdisjoint(("uri", "username", "target_account", "group_key", "status"))
    return keys >= {"acct", "url"}


def read(message: bytes, collector: EventCollector) -> None:
    """Collect the events in an entity, which may be wrapped in a webhook or in a frame of a stream."""
    entity = _decode_entity(message)
    if entity.event is None:
        _read_entity(entity, None, collector)
    elif entity.object:
        _read_entity(_decode_entity(entity.object), entity.created_at, collector)
    elif entity.event == "delete":
        collector.delete(None, entity.payload)
    elif entity.event in ("update", "status.update", "notification"):
        _read_entity(json_repair.decode_with_repair(_decode_entity, str(entity.payload).encode()), None, collector)
    else:
        collector.skip(entity.event)


def _read_entity(entity: _Entity, time: Time, collector: EventCollector) -> None:
    """Collect the events of an unwrapped entity, whose kind shows in the fields that it has."""
    if entity.acct is not None:
        collector.list_members([_id_of(entity)], _with_owner_id(collector))
        _read_profile(entity, time, collector)
    elif entity.target_account:
        _read_admin_view(entity.target_account, time, collector)
        collector.skip("report")
    elif entity.account is None:
        raise Unreadable("not a Mastodon status, account, notification or stream event")
    elif entity.content is not None:
        _read_status(entity, entity.account, collector)
    elif entity.type == "follow":
        if not (owner := _with_owner_id(collector).followers_of):
            advice = "this notification does not say who was followed, so give --followers-of ACCOUNT"
            raise Unreadable(f"{NO_OWNER}: {advice}")
        collector.follow(_id_of(entity.account), owner, entity.created_at)
        _read_profile(entity.account, entity.created_at, collector)
    elif entity.type is not None:
        collector.skip(f"{entity.type} notification")
    else:
        _read_admin_view(entity, time, collector)


def _read_status(status: _Entity, author: _Account, collector: EventCollector) -> None:
    """Collect a status and its author. It keeps the id that its server gave it, because a delete names no other."""
    time, shown = status.edited_at or status.created_at, status.reblog or status
    named = [*([shown.account] if status.reblog and shown.account else []), *(shown.mentions or ())]
    html = _SPAN.sub("", shown.content or "")
    text = unescape(_TAG.sub("", _BREAK.sub("\n", html))).strip()
    text = f"{shown.spoiler_text}\n{text}" if shown.spoiler_text else text
    mentions, tags = filter(None, map(_id_of, named)), [tag.name for tag in shown.tags or ()]
    account = _read_profile(author, time, collector)
    collector.tweet(account, status.id, time, text, mentions, tags, _links(html, named), status.reblog is not None)


def _links(html: str, named: Iterable[_Account]) -> Iterator[str]:
    """Yield the links in a status. Mentions and hashtags are anchors too, but are no links."""
    profiles = {account.url for account in named}
    for attributes, shown in _ANCHOR.findall(html):
        if (href := _HREF.search(attributes)) and (url := unescape(href[1])) not in profiles:
            name = shown[1:].partition("@")[0].casefold()
            if not (shown.startswith(("@", "#")) and name and unquote(url).casefold().rstrip("/").endswith(name)):
                yield url


def _read_admin_view(view: _Entity, time: Time, collector: EventCollector) -> None:
    """Collect the profile and takedowns in an admin's view. Its email and IP addresses are never decoded."""
    account = _read_profile(view.account or view, time, collector)
    for state, is_active in (("suspended", view.suspended), ("silenced", view.silenced)):
        if is_active is not None:
            collector.platform_label(account, time or collector.options.seen, state, "mastodon", is_active)


def _read_profile(account: _Account, time: Time, collector: EventCollector) -> str | None:
    """Collect an account's profile, and return its id."""
    id = _id_of(account)
    # An account that hides its counts shows -1.
    followers, following = (None if n == -1 else n for n in (account.followers_count, account.following_count))
    if id:
        collector.profile(id, time, id, followers, following, account.created_at)
    return id


def _id_of(account: _Account) -> str | None:
    return account_id(account.acct or "", account.url)


def _with_owner_id(collector: EventCollector) -> ReadOptions:
    """Return the options with the owner of a list written as an account's id."""
    owners = {}
    for name in ("followers_of", "followed_by"):
        if owner := getattr(collector.options, name):
            owners[name] = account_id(owner)
            if not owners[name]:
                option = name.replace("_", "-")
                raise Unreadable(f'{NO_OWNER}: --{option} must be a Mastodon account as user@domain, not "{owner}"')
    return structs.replace(collector.options, **owners)
