"""A WebSocket as a series of messages, whose failures are those that a user can act on."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event

from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect

from graphstore.runtime.errors import EnwalkError, Unavailable
from ingest.http_client import http_error

MAX_MESSAGE_BYTES = 2**25
"""Over the readers' own limit, so that a long message is rejected alone, and does not end the connection."""


@contextmanager
def opened(name: str, url: str, done: Event, headers: dict[str, str] | None = None) -> Iterator[Iterator[bytes]]:
    """The messages end only when `done` is set. Pings find a connection that has died in silence."""
    try:
        with connect(
            url, additional_headers=headers, user_agent_header="enwalk", max_size=MAX_MESSAGE_BYTES, close_timeout=1
        ) as socket:
            yield _messages(socket, done)
    except InvalidStatus as error:
        raise http_error(name, error.response.status_code) from error
    except ssl.SSLCertVerificationError as error:
        raise EnwalkError(f"{name} has a certificate that cannot be trusted: {error.verify_message}.") from error
    except (InvalidURI, ValueError) as error:
        raise EnwalkError(f"{name} has an address that is not that of a WebSocket.") from error
    except (WebSocketException, OSError, EOFError) as error:
        raise Unavailable(f"{name} is not connected: {str(error)[:200] or type(error).__name__}.") from error


def _messages(socket: ClientConnection, done: Event) -> Iterator[bytes]:
    while not done.is_set():
        try:
            yield socket.recv(timeout=0.2, decode=False)
        except TimeoutError:
            continue
