"""Labels and detailed profile views, wherever they lie in an answer of an atproto or Bluesky API."""

from collections.abc import Set
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, ValidationError, convert, json

from ingest.formats.collector import EventCollector, Unreadable

_PROFILE_RECORD = "/app.bsky.actor.profile/self"
_ANSWERS = ("labels", "profiles", "feed", "posts", "thread", "actors", "followers", "follows", "mutes", "blocks")


class _Label(Struct, gc=False):
    src: str
    uri: str
    val: str
    cts: str
    neg: bool | None = None
    exp: datetime | None = None


class _Profile(Struct, gc=False, rename="camel"):
    did: str
    handle: str | None = None
    followers_count: int | None = None
    follows_count: int | None = None
    created_at: str | None = None


class _Labels(Struct, gc=False, forbid_unknown_fields=True):
    labels: list[_Label]
    cursor: str | None = None
    seq: int | None = None


_labels = json.Decoder(_Labels).decode


def recognises(keys: Set[str]) -> bool:
    is_answer = not keys.isdisjoint(_ANSWERS) and keys <= {*_ANSWERS, "cursor", "seq", "subject", "$type"}
    return is_answer or keys >= {"src", "uri", "val"} or keys >= {"did", "handle"}


def read(message: bytes, found: EventCollector) -> None:
    try:
        for label in _labels(message).labels:
            _read_label(label, found)
    except ValidationError:
        _search(json.decode(message), found)


def _search(answer: object, found: EventCollector) -> None:
    if not isinstance(answer, dict) or not recognises(answer.keys()):
        raise Unreadable("not an atproto label or profile, nor an answer that holds them")
    waiting: list[Any] = [answer]
    while waiting:
        value = waiting.pop()
        if type(value) is list:
            waiting += value
        elif type(value) is dict:
            if "val" in value and "src" in value:
                _read_label(convert(value, _Label), found)
                continue
            if "followersCount" in value:
                view = convert(value, _Profile)
                found.profile(view.did, None, view.handle, view.followers_count, view.follows_count, view.created_at)
            if "cid" in value:  # the view of a record, which is whatever its author wrote, and may look like a label
                value["record"] = value["value"] = None
            waiting += value.values()


def _read_label(label: _Label, found: EventCollector) -> None:
    subject = label.uri.removeprefix("at://").removesuffix(_PROFILE_RECORD)
    if "/" in subject:
        found.pass_over("label on a post")
        return
    expired = label.exp is not None and label.exp.replace(tzinfo=label.exp.tzinfo or UTC) <= datetime.now(UTC)
    if (label.neg or expired) and label.val not in found.options.spam_labels:
        found.pass_over("withdrawn label")
    # An expiry keeps the label's own time, so that it cannot outrank a renewal.
    found.judged(subject, label.cts, label.val, f"atproto:{label.src}", stands=not (label.neg or expired))
