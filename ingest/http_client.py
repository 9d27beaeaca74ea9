"""Call another service's HTTP API. An address may be a secret, so no error message shows one."""

from collections.abc import Container
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import msgspec

from graphstore.runtime.errors import EnwalkError, HttpError, RateLimited, TransientHttpError, Unavailable, UsageError

Decoded = TypeVar("Decoded")


class HttpClient:
    """Calls one service, which errors refer to by `name`.

    It follows no redirect, so credentials go nowhere else.
    """

    def __init__(self, name: str, url: str, headers: dict[str, str] | None = None, timeout: float = 10) -> None:
        if not url.startswith(("https://", "http://")):
            raise UsageError(f"{name} needs an address that starts with https:// or http://.")
        if not all(value.isascii() and value.isprintable() for value in (headers or {}).values()):
            raise UsageError(f"{name} has a key or token with a line break or another character that none can hold.")
        self.name, self.url, self.headers = name, url, headers or {}
        self._client = httpx.Client(headers={"user-agent": "enwalk", **self.headers}, timeout=timeout)

    def call(self, method: str, path: str = "", expected: Container[int] = (), **request: Any) -> httpx.Response:
        """Send a request, and return the response if it is a success or its status is `expected`.

        Any other outcome raises an `EnwalkError`, which is `Unavailable` if the same call may succeed later.
        """
        try:
            response = self._client.request(method, self.url.rstrip("/") + path if path else self.url, **request)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            raise Unavailable(f"{self.name} cannot be reached ({type(error).__name__}).") from error
        status = response.status_code
        if response.is_success or status in expected:
            return response
        if status == 429 or (response.is_server_error and "retry-after" in response.headers):
            reason = ": too many requests" if status == 429 else ", and asked for a pause"
            raise RateLimited(f"{self.name} answered {status}{reason}.", _retry_after(response.headers))
        raise http_error(self.name, status)

    def decode(self, response: httpx.Response, value_type: type[Decoded]) -> Decoded:
        """Return the JSON of a response as a `value_type`.

        Anything else, such as a proxy's page, raises `Unavailable`.
        """
        try:
            return msgspec.json.decode(response.content, type=value_type)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Unavailable(f"{self.name} gave an answer that is not of its API ({error}).") from error


def http_error(name: str, status: int) -> EnwalkError:
    """Return the error for a service's HTTP status. It is a transient one if the same call may succeed later."""
    advice = ": check its credentials and their permissions" if status in (401, 403) else ""
    error_class = TransientHttpError if status >= 500 or status in (408, 429) else HttpError
    return error_class(f"{name} answered {status}{advice}.", status)


def _retry_after(headers: httpx.Headers) -> float:
    """Return the seconds that the server asks for, up to an hour.

    `Retry-After` holds either seconds or a date. Mastodon instead gives the time at which its limit resets.
    """
    seconds, now = 60.0, datetime.now(UTC)
    with suppress(KeyError, ValueError, TypeError):
        seconds = (datetime.fromisoformat(headers["x-ratelimit-reset"]) - now).total_seconds()
    with suppress(KeyError, ValueError):
        seconds = int(headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        until = parsedate_to_datetime(headers["retry-after"])
        seconds = (until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds()
    return min(max(seconds, 0.5), 3_600.0)
