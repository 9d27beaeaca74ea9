"""Read the labels and detailed profile views that lie anywhere in a response of an atproto or Bluesky API."""

from collections.abc import Set
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, ValidationError, convert, field, json

from ingest.formats.collector import EventCollector, Unreadable

_PROFILE_RECORD = "/app.bsky.actor.profile/self"
_RESPONSE_KEYS = ("labels", "profiles", "feed", "posts", "thread", "actors", "followers", "follows", "mutes", "blocks")


class _Label(Struct, gc=False):
    """A label gives its source, subject, value and time, whether it negates an earlier one, and when it expires."""

    src: str
    uri: str
    val: str
    cts: str
    neg: bool | None = None
    exp: datetime | None = None


class _Profile(Struct, gc=False):
    """A detailed profile view is the only one that has counts."""

    did: str
    handle: str | None = None
    followers: int | None = field(name="followersCount", default=None)
    following: int | None = field(name="followsCount", default=None)
    created: str | None = field(name="createdAt", default=None)


class _Labels(Struct, gc=False, forbid_unknown_fields=True):
    """A page of labels has no other content."""

    labels: list[_Label]
    cursor: str | None = None
    seq: int | None = None


_decode_labels = json.Decoder(_Labels).decode


def recognise(keys: Set[str]) -> bool:
    """Tell whether these are the keys of a response, a label or a profile."""
    is_response = not keys.isdisjoint(_RESPONSE_KEYS) and keys <= {*_RESPONSE_KEYS, "cursor", "seq", "subject", "$type"}
    return is_response or keys >= {"src", "uri", "val"} or keys >= {"did", "handle"}


def read(message: bytes, collector: EventCollector) -> None:
    """Collect the labels and profiles in a message. A plain page of labels is decoded directly, which is faster."""
    try:
        for label in _decode_labels(message).labels:
            _read_label(label, collector)
    except ValidationError:
        _search_response(json.decode(message), collector)


def _search_response(response: object, collector: EventCollector) -> None:
    """Collect the labels and profiles at any depth of a decoded response."""
    if not isinstance(response, dict) or not recognise(response.keys()):
        raise Unreadable("not an atproto label or profile, nor an answer that holds them")
    stack: list[Any] = [response]
    while stack:
        value = stack.pop()
        if type(value) is list:
            stack += value
        elif type(value) is dict:
            if "val" in value and "src" in value:
                _read_label(convert(value, _Label), collector)
                continue
            if "followersCount" in value:
                view = convert(value, _Profile)
                collector.profile(view.did, None, view.handle, view.followers, view.following, view.created)
            if "cid" in value:  # A record is whatever its author wrote, and may imitate a label, so it is not searched.
                value["record"] = value["value"] = None
            stack += value.values()


def _read_label(label: _Label, collector: EventCollector) -> None:
    """Collect a label on an account, or its withdrawal if it is negated or has expired."""
    subject = label.uri.removeprefix("at://").removesuffix(_PROFILE_RECORD)
    if "/" in subject:
        collector.skip("label on a post")
        return
    expired = label.exp is not None and label.exp.replace(tzinfo=label.exp.tzinfo or UTC) <= datetime.now(UTC)
    is_active = not (label.neg or expired)
    if not is_active and label.val not in collector.options.spam_labels:
        collector.skip("withdrawn label")
    # An expiry keeps the label's own time, so that it cannot outrank a renewal.
    collector.platform_label(subject, label.cts, label.val, f"atproto:{label.src}", is_active)
