"""Opens the ports on which the service listens."""

import socket

from graphstore.runtime.errors import EnwalkError


def listen(what: str, host: str, port: int | None, default: int) -> socket.socket:
    """Listen on `port`. With none given, take the `default` one or else any, since several roles may share a machine."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, default if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return listen(what, host, 0, default)
        cause = str(error.strerror).partition(" (")[0]
        raise EnwalkError(f"{what} cannot listen on {host}:{port}: {cause}.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Without it, a body waits 40 ms for its headers.
    return listener


def address(listener: socket.socket) -> str:
    """Return the address at which this machine reaches a listening socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
