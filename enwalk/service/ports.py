"""A port to listen on."""

import socket

from graphstore.runtime.errors import EnwalkError


def listen(what: str, host: str, port: int | None, usual: int) -> socket.socket:
    """Unless one is asked for, a taken port is no reason not to run: several roles may share a machine."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, usual if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return listen(what, host, 0, usual)
        raise EnwalkError(
            f"{what} cannot listen on {host}:{port}: {str(error.strerror).partition(' (')[0]}."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a body waits 40 ms behind its headers
    return listener


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
