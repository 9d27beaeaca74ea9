"""What every request passes before any route sees it: its host, its credential, its origin and its size."""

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
from enwalk.web.access import Right, Token
from enwalk.web.state import AppState
from graphstore.runtime.errors import EnwalkError

API = "/api/v1"
MOST_BYTES = 8 * 2**20

_MOST_BYTES_UNSIGNED = 4_096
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
    """Only the sign-in page and the static files are open, so a new route is closed from the start."""

    def __init__(self, app: ASGIApp, state: AppState, refusal: Callable[[Request, Exception], Response]) -> None:
        self._app, self._store, self._refusal = app, state.store, refusal
        self._names, self._public = (
            _names(state.project.settings),
            urlsplit(state.project.settings.web_url or "").netloc,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        is_static = scope["path"].startswith("/static/")

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    _HEADERS | {"cache-control": "no-cache" if is_static else "no-store"}
                )
            await send(message)

        answer: ASGIApp = self._app
        try:
            self._check_host(request)
            token = None if is_static or scope["path"] == "/login" else await run_in_threadpool(self._caller, request)
            request.state.token = token
            receive = await _buffered(request, MOST_BYTES if token else _MOST_BYTES_UNSIGNED)
        except HTTPException as error:
            if error.status_code == 401 and request.method == "GET" and not scope["path"].startswith(API):
                wanted = (
                    quote(scope["path"]) + "?" * bool(scope["query_string"]) + scope["query_string"].decode("latin-1")
                )
                answer = RedirectResponse("/login" if wanted == "/" else f"/login?next={quote(wanted, safe='')}", 303)
            else:
                answer = self._refusal(request, error)
        except EnwalkError as error:
            answer = self._refusal(request, error)
        await answer(scope, receive, send_guarded)

    def _check_host(self, request: Request) -> None:
        """Another site may point its own name at this address, or post here from its own page."""
        host = request.headers.get("host", "").lower()
        if _split(f"//{host}")[0] not in self._names:
            raise HTTPException(400, "The console does not answer to this host name: add it to ENWALK_WEB_NAMES.")
        origin = request.headers.get("origin")
        if origin and not _only_reads(request) and _split(origin.lower())[1] not in {host, self._public.lower()} - {""}:
            raise HTTPException(403, "This request came from another site's page.")

    def _caller(self, request: Request) -> Token:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            token = self._store.read(lambda tx: access.of_secret(tx, secret.strip()))
        else:
            cookie = request.cookies.get(cookie_name(request), "")
            token = self._store.read(lambda tx: access.of_session(tx, cookie))
            request.state.csrf, given = access.csrf_token(cookie), request.headers.get("x-csrf-token", "")
            if (
                token
                and not _only_reads(request)
                and not secrets.compare_digest(given.encode(), request.state.csrf.encode())
            ):
                raise HTTPException(403, "The CSRF token is missing or out of date: load the page again.")
        if token is None:
            raise HTTPException(
                401, "Sign in, or send a valid token as Authorization: Bearer.", {"www-authenticate": "Bearer"}
            )
        return token


def needs(right: Right) -> Any:
    """A route's dependency, which gives the caller's token."""

    async def check(request: Request) -> Token:
        token: Token = request.state.token
        if not token.may(right):
            roles = " or ".join(role for role, rights in access.RIGHTS.items() if right in rights)
            raise HTTPException(403, f"This needs the role {roles}, and this token has the role {token.role}.")
        return token

    return Depends(check)


async def _state(request: Request) -> AppState:
    state: AppState = request.app.state.state
    return state


State = Annotated[AppState, Depends(_state)]


def cookie_name(request: Request) -> str:
    """Cookies know no ports, so two consoles on one machine need two names."""
    return f"enwalk_{request.scope['server'][1]}"


async def _buffered(request: Request, most: int) -> Receive:
    too_large = HTTPException(413, f"The body is over {most:,} bytes.")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    messages: list[Message] = []
    size = 0
    while not messages or messages[-1].get("more_body"):
        messages.append(await request.receive())
        if (size := size + len(messages[-1].get("body", b""))) > most:
            raise too_large
    messages.reverse()

    async def receive() -> Message:
        return messages.pop() if messages else await request.receive()

    return receive


def _only_reads(request: Request) -> bool:
    return request.method in ("GET", "HEAD")


def _names(settings: Settings) -> set[str]:
    named = (_split(name if "//" in name else f"//{name}")[0] for name in (*settings.web_names, settings.web_url or ""))
    return {*_LOOPBACK, settings.web_host.lower(), *named} - {""}


def _split(url: str) -> tuple[str, str]:
    """Its host, without and with the port."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    return parts.hostname or "", parts.netloc
