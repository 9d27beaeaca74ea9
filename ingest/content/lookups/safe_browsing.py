"""Google Safe Browsing, version 5. It is told only the first four bytes of a link's hashes."""

from base64 import urlsafe_b64encode
from collections import defaultdict
from hashlib import sha256
from io import BytesIO
from typing import Any

from graphstore.runtime.errors import Unavailable
from ingest.content import blocklists, urls
from ingest.content.lookups.reputation import Answer
from ingest.http_client import HttpClient

_THREATS = range(1, 5)
"""Malware, social engineering, unwanted software, and harmful applications. Types that come later must be ignored."""
_LONGEST_CACHE = 86_400
"""The API lets a client keep an answer past its cache_duration only if it has no full hash, and for at most a day."""


class SafeBrowsing:
    name = "Safe Browsing"
    at_once = 250
    """The service takes 1,000, but they must fit in the address of one request."""
    limits_caching = True

    def __init__(self, url: str, key: str) -> None:
        self._api = HttpClient(self.name, url, {"x-goog-api-key": key})

    def keys(self, url: str) -> list[str]:
        """Each of up to five hosts with each of up to six paths."""
        if not blocklists.entry(url):
            return []
        host, path, query = urls.canonical(url)
        labels, owned = host.split("."), (urls.registered(host) or host).count(".") + 1
        hosts = [host, *(".".join(labels[-count:]) for count in range(owned, owned + 4))]
        folders = [path[: at + 1] for at, character in enumerate(path) if character == "/"][:4]
        return list(dict.fromkeys(each + page for each in hosts for page in (path + query, path, *folders)))

    def ask(self, keys: list[str]) -> Answer:
        hashes = {sha256(key.encode()).digest(): key for key in keys}
        prefixes = sorted({urlsafe_b64encode(digest[:4]).decode() for digest in hashes})
        answer = self._api.call("GET", "/v5/hashes:search", params={"hashPrefixes": prefixes})
        try:
            if "protobuf" not in answer.headers.get("content-type", ""):
                raise ValueError
            listed, seconds = search_response(answer.content)
            has_full_hashes = bool(_fields(answer.content)[1])
        except ValueError as error:
            raise Unavailable("Safe Browsing gave an answer that is not of its API.") from error
        seconds = min(seconds, _LONGEST_CACHE)
        most_seconds = seconds if has_full_hashes else _LONGEST_CACHE
        return Answer({hashes[digest] for digest in listed & hashes.keys()}, seconds, most_seconds)


def search_response(message: bytes) -> tuple[set[bytes], int]:
    """The full hashes that count, and the seconds to cache for. The service answers only in protocol buffers.

    SearchHashesResponse is {1: FullHash…, 2: Duration}, FullHash is {1: hash, 2: detail…}, and a detail is
    {1: threat type, 2: attribute…}. Every attribute, such as CANARY, says that a threat is not to be enforced.
    """
    response, listed = _fields(message), set()
    for full in map(_fields, response[1]):
        details = list(map(_fields, full[2]))
        if any(detail[1][-1:] and detail[1][-1] in _THREATS and set(detail[2]) <= {b""} for detail in details):
            listed.update(full[1][-1:])
    seconds = [value for duration in response[2] for value in _fields(duration)[1] if isinstance(value, int)]
    return listed, max(seconds, default=0)


def _fields(message: object) -> dict[int, list[Any]]:
    """Each field's values, which are numbers or bytes. Raises ValueError unless the message is whole."""
    if not isinstance(message, bytes):
        raise ValueError
    stream, fields = BytesIO(message), defaultdict[int, list[Any]](list)
    while stream.tell() < len(message):
        number, wire = divmod(_varint(stream), 8)
        if wire == 0:
            fields[number].append(_varint(stream))
            continue
        size = _varint(stream) if wire == 2 else {1: 8, 5: 4}.get(wire)
        if size is None or size > len(message) - stream.tell():
            raise ValueError
        fields[number].append(stream.read(size))
    return fields


def _varint(stream: BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        (byte,) = stream.read(1)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError
