"""Read a WebSocket as a series of messages, and turn its failures into errors that a user can act on."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event

from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import ClientConnection, connect

from graphstore.runtime.errors import EnwalkError, Unavailable
from ingest.http_client import http_error

log = logging.getLogger("enwalk.live")

MAX_FRAME_BYTES = 2**25
"""This is over the readers' own limit, so that a long message is rejected alone, and does not end the connection."""


@contextmanager
def open_stream(name: str, url: str, done: Event, headers: dict[str, str] | None = None) -> Iterator[Iterator[bytes]]:
    """Connect, and yield an iterator over the messages, which ends only when `done` is set.

    Pings find a connection that has died silently.
    """
    try:
        with connect(
            url, additional_headers=headers, user_agent_header="enwalk", max_size=MAX_FRAME_BYTES, close_timeout=1
        ) as socket:
            log.info("Listening to %s.", name)
            yield _receive(socket, done)
    except InvalidStatus as error:
        raise http_error(name, error.response.status_code) from error
    except ssl.SSLCertVerificationError as error:
        raise EnwalkError(f"{name} has a certificate that cannot be trusted: {error.verify_message}.") from error
    except (InvalidURI, ValueError) as error:
        raise EnwalkError(f"{name} has an address that is not that of a WebSocket.") from error
    except (WebSocketException, OSError, EOFError) as error:
        raise Unavailable(f"{name} is not connected: {str(error)[:200] or type(error).__name__}.") from error


def _receive(socket: ClientConnection, done: Event) -> Iterator[bytes]:
    """Yield each message as it comes, and look between waits whether `done` is set."""
    while not done.is_set():
        with suppress(TimeoutError):
            yield socket.recv(timeout=0.2, decode=False)
