"""Ask Google Safe Browsing, version 5, which is sent only the first four bytes of a link's hashes."""

from base64 import urlsafe_b64encode
from collections import defaultdict
from hashlib import sha256
from typing import Any

from google.protobuf.empty_pb2 import Empty  # type: ignore[import-untyped]
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from google.protobuf.unknown_fields import UnknownFieldSet  # type: ignore[import-untyped]

from graphstore.runtime.errors import Unavailable
from ingest.content import blocklists, urls
from ingest.content.lookups.reputation import Answer
from ingest.http_client import HttpClient

_THREAT_TYPES = range(1, 5)
"""These are malware, social engineering, unwanted software, and harmful applications.

Types that come later must be ignored.
"""
_MAX_TTL = 86_400
"""The API lets a client keep an answer past its cache_duration only if it has no full hash, and for at most a day."""


class SafeBrowsing:
    """Looks up URLs with the API's method hashes.search."""

    name = "Safe Browsing"
    keys_per_request = 250
    """The service takes 1,000, but they must fit in the address of one request."""
    limits_caching = True

    def __init__(self, url: str, key: str) -> None:
        self._api = HttpClient(self.name, url, {"x-goog-api-key": key})

    def keys(self, url: str) -> list[str]:
        """Return the API's expressions for a link: each of up to five hosts with each of up to six paths."""
        if not blocklists.parse_entry(url):
            return []
        host, path, query = urls.canonical(url)
        labels, min_labels = host.split("."), (urls.registered_domain(host) or host).count(".") + 1
        hosts = [host, *(".".join(labels[-count:]) for count in range(min_labels, min_labels + 4))]
        folders = [path[: index + 1] for index, character in enumerate(path) if character == "/"][:4]
        return list(dict.fromkeys(each + page for each in hosts for page in (path + query, path, *folders)))

    def ask(self, keys: list[str]) -> Answer:
        """Send the prefixes of these keys' hashes, and compare the full hashes that come back."""
        hashes = {sha256(key.encode()).digest(): key for key in keys}
        prefixes = sorted({urlsafe_b64encode(digest[:4]).decode() for digest in hashes})
        response = self._api.call("GET", "/v5/hashes:search", params={"hashPrefixes": prefixes})
        try:
            if "protobuf" not in response.headers.get("content-type", ""):
                raise ValueError
            threats, ttl = parse_response(response.content)
        except ValueError as error:
            raise Unavailable("Safe Browsing gave an answer that is not of its API.") from error
        ttl = min(ttl, _MAX_TTL)
        listed = {key for digest, key in hashes.items() if threats.get(digest)}
        return Answer(listed, ttl, ttl if threats else _MAX_TTL)


def parse_response(message: bytes) -> tuple[dict[bytes, bool], int]:
    """Return whether each full hash in a response is a threat to be enforced, and the seconds to cache that for.

    The service answers only in protocol buffers. SearchHashesResponse is {1: FullHash…, 2: Duration}, FullHash is
    {1: hash, 2: detail…}, and a detail is {1: threat type, 2: attribute…}. Every attribute, such as CANARY, says that
    a threat is not to be enforced. A malformed message raises `ValueError`.
    """
    response, threats = _fields(message), defaultdict[bytes, bool](bool)
    for full_hash in map(_fields, response[1]):
        digest = full_hash[1][-1] if full_hash[1] else b""
        threats[digest] |= any(_is_enforced(_fields(detail)) for detail in full_hash[2])
    seconds = [value for duration in response[2] for value in _fields(duration)[1] if isinstance(value, int)]
    return threats, max(seconds, default=0)


def _is_enforced(detail: dict[int, list[Any]]) -> bool:
    """Return whether a detail has a known type of threat, and no attribute.

    The attributes may be a packed list, which has no bytes if it is empty.
    """
    return bool(detail[1]) and detail[1][-1] in _THREAT_TYPES and set(detail[2]) <= {b""}


def _fields(message: Any) -> dict[int, list[Any]]:
    """Return the values of each field of a message, by its number.

    They are read without a schema, as numbers or bytes.
    """
    fields = defaultdict(list)
    try:
        for field in UnknownFieldSet(Empty.FromString(message)):
            fields[field.field_number].append(field.data)
    except (DecodeError, TypeError) as error:  # It is a TypeError if a number stands where a message should.
        raise ValueError from error
    return fields
