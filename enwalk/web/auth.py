"""Checks every request before any route sees it: its host, its credential, its origin and its size."""

import secrets
from collections.abc import Callable
from typing import Annotated, Any
from urllib.parse import quote, urlsplit

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from enwalk.settings import Settings
from enwalk.web import access
from enwalk.web.access import Permission, Token
from enwalk.web.state import AppState
from graphstore.runtime.errors import EnwalkError

API = "/api/v1"
MAX_BODY_BYTES = 8 * 2**20

_MAX_ANONYMOUS_BODY_BYTES = 4_096
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}


class AuthMiddleware:
    """Refuses a request with no valid token. Only signing in and static files are open, so a new route starts closed."""

    def __init__(self, app: ASGIApp, state: AppState, error_response: Callable[[Request, Exception], Response]) -> None:
        self._app, self._store, self._error_response = app, state.store, error_response
        self._host_names = _host_names(state.settings)
        self._public = urlsplit(state.settings.web_url or "").netloc

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        is_static = scope["path"].startswith("/static/")
        is_open = is_static or scope["path"] == "/login"
        headers = _HEADERS | {"cache-control": "no-cache" if is_static else "no-store"}

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        answer: ASGIApp = self._app
        try:
            self._check_host(request)
            token = None if is_open else await run_in_threadpool(self._authenticate, request)
            request.state.token = token
            receive = await _buffered(request, MAX_BODY_BYTES if token else _MAX_ANONYMOUS_BODY_BYTES)
        except HTTPException as error:
            if error.status_code == 401 and request.method == "GET" and not scope["path"].startswith(API):
                query = scope["query_string"].decode("latin-1")
                wanted = quote(scope["path"]) + (f"?{query}" if query else "")
                answer = RedirectResponse("/login" if wanted == "/" else f"/login?next={quote(wanted, safe='')}", 303)
            else:
                answer = self._error_response(request, error)
        except EnwalkError as error:
            answer = self._error_response(request, error)
        await answer(scope, receive, send_with_headers)

    def _check_host(self, request: Request) -> None:
        """Refuse another site that points its own name at this address, or that posts here from its own page."""
        host = request.headers.get("host", "").lower()
        if _split(f"//{host}")[0] not in self._host_names:
            raise HTTPException(400, "The console does not answer to this host name: add it to ENWALK_WEB_NAMES.")
        origin = request.headers.get("origin")
        if origin and not _only_reads(request) and _split(origin.lower())[1] not in {host, self._public.lower()} - {""}:
            raise HTTPException(403, "This request came from another site's page.")

    def _authenticate(self, request: Request) -> Token:
        """Return the caller's token, from a bearer secret or from a session's cookie with its CSRF token."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            token = self._store.read(lambda tx: access.token_for_secret(tx, secret.strip()))
        else:
            cookie = request.cookies.get(cookie_name(request), "")
            token = self._store.read(lambda tx: access.token_for_session(tx, cookie))
            request.state.csrf, given = access.csrf_token(cookie), request.headers.get("x-csrf-token", "")
            has_csrf_token = secrets.compare_digest(given.encode(), request.state.csrf.encode())
            if token and not _only_reads(request) and not has_csrf_token:
                raise HTTPException(403, "The CSRF token is missing or out of date: load the page again.")
        if token is None:
            problem = "Sign in, or send a valid token as Authorization: Bearer."
            raise HTTPException(401, problem, {"www-authenticate": "Bearer"})
        return token


def needs(permission: Permission) -> Any:
    """Return a dependency that refuses a token without this permission, and otherwise gives it to the route."""

    async def check(request: Request) -> Token:
        token: Token = request.state.token
        if not token.may(permission):
            roles = " or ".join(role for role, permissions in access.PERMISSIONS.items() if permission in permissions)
            raise HTTPException(403, f"This needs the role {roles}, and this token has the role {token.role}.")
        return token

    return Depends(check)


async def _state(request: Request) -> AppState:
    state: AppState = request.app.state.state
    return state


State = Annotated[AppState, Depends(_state)]


def cookie_name(request: Request) -> str:
    """Return the name of the session's cookie. Cookies know no ports, so two consoles on one machine need two."""
    return f"enwalk_{request.scope['server'][1]}"


async def _buffered(request: Request, max_bytes: int) -> Receive:
    """Read the whole body, refusing it once it is too large, and return a function that gives it to the route."""
    too_large = HTTPException(413, f"The body is over {max_bytes:,} bytes.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    messages: list[Message] = []
    size = 0
    while not messages or messages[-1].get("more_body"):
        messages.append(await request.receive())
        if (size := size + len(messages[-1].get("body", b""))) > max_bytes:
            raise too_large
    messages.reverse()

    async def receive() -> Message:
        return messages.pop() if messages else await request.receive()

    return receive


def _only_reads(request: Request) -> bool:
    return request.method in ("GET", "HEAD")


def _host_names(settings: Settings) -> set[str]:
    named = (_split(name if "//" in name else f"//{name}")[0] for name in (*settings.web_names, settings.web_url or ""))
    return {*_LOOPBACK, settings.web_host.lower(), *named} - {""}


def _split(url: str) -> tuple[str, str]:
    """Return a URL's host, without and with the port."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    return parts.hostname or "", parts.netloc
