"""Calls to another service's HTTP API. An address may be a secret, so no message shows one."""

from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import httpx
import msgspec

from graphstore.errors import Busy, EnwalkError, Unavailable, WrongCall

Shape = TypeVar("Shape")


class Api:
    """Redirects are not followed, so credentials go nowhere else."""

    def __init__(self, name: str, url: str, headers: dict[str, str] | None = None, timeout: float = 10) -> None:
        if not url.startswith(("https://", "http://")):
            raise WrongCall(f"{name} needs an address that starts with https:// or http://.")
        if not all(value.isascii() and value.isprintable() for value in (headers or {}).values()):
            raise WrongCall(f"{name} has a key or token with a line break or another character that none can hold.")
        self.name, self.url, self.headers = name, url, headers or {}
        self._client = httpx.Client(headers={"user-agent": "enwalk", **self.headers}, timeout=timeout)

    def call(self, method: str, path: str = "", expected: Container[int] = (), **request: Any) -> httpx.Response:
        """The answer, if it is a success or its status is `expected`."""
        try:
            answer = self._client.request(method, self.url.rstrip("/") + path if path else self.url, **request)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unavailable(f"{self.name} cannot be reached ({type(error).__name__}).") from error
        if answer.is_success or answer.status_code in expected:
            return answer
        if answer.status_code == 429:
            raise Busy(f"{self.name} answered 429: too many requests.", _pause(answer.headers))
        raise refusal(self.name, answer.status_code)

    def decode(self, answer: httpx.Response, shape: type[Shape]) -> Shape:
        try:
            return msgspec.json.decode(answer.content, type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Unavailable(f"{self.name} gave an answer that is not of its API ({error}).") from error


def refusal(name: str, status: int) -> EnwalkError:
    advice = ": check its credentials and their permissions" if status in (401, 403) else ""
    return (Unavailable if status >= 500 or status in (408, 429) else EnwalkError)(f"{name} answered {status}{advice}.")


def _pause(headers: httpx.Headers) -> float:
    """As long as the server asks, within reason. Mastodon gives the time at which its limit resets."""
    seconds = 60.0
    with suppress(KeyError, ValueError, TypeError):
        seconds = (datetime.fromisoformat(headers["x-ratelimit-reset"]) - datetime.now(UTC)).total_seconds()
    with suppress(KeyError, ValueError):
        seconds = int(headers["retry-after"])
    return min(max(seconds, 0.5), 900.0)
