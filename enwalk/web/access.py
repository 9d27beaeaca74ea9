"""Manages named tokens, and the browser sessions that they open.

Only hashes are stored, so the store gives neither away.
"""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Literal, get_args

import msgspec

from graphstore.columns import DAY
from graphstore.records.collection import METADATA, RecordCollection, Singleton
from graphstore.runtime.errors import NotFound, UsageError, require
from graphstore.store import Store, Transaction

Role = Literal["viewer", "reviewer", "ingest", "admin"]
Permission = Literal["read", "score", "judge", "post", "administer"]
PERMISSIONS: dict[Role, tuple[Permission, ...]] = {
    "viewer": ("read", "score"),
    "reviewer": ("read", "score", "judge"),
    "ingest": ("post", "score"),
    "admin": get_args(Permission),
}
SESSION_DAYS = 14


@dataclass(frozen=True)
class Token:
    """Holds a credential's name and role. Its secret is shown only when it is made."""

    name: str
    role: Role
    created: datetime

    def may(self, permission: Permission) -> bool:
        """Return whether the token's role has this permission."""
        return permission in PERMISSIONS[self.role]


class _Session(msgspec.Struct):
    token: str
    until: int


_TOKENS = Singleton(RecordCollection("token", dict[str, Token], accounts=None), "all")
"""Every token, by the hash of its secret."""
_SESSIONS = RecordCollection("session", _Session, accounts=None)
"""Every session, by the hash of its cookie."""
CONSOLE_ADDRESS = Singleton(METADATA, "console")
"""Where the console last ran, so that a command can print links to it whichever port it found free."""


def add(store: Store, name: str, role: Role) -> str:
    """Make a token, and return its secret, which cannot be had again."""
    require(bool(re.fullmatch(r"\w[\w.@-]{0,63}", name)), "The name", "up to 64 letters, digits or . @ - _", name)
    require(role in PERMISSIONS, "The role", "viewer, reviewer, ingest or admin", role)
    secret = _new_secret()

    def write(tx: Transaction) -> None:
        tokens = _TOKENS.get(tx, lock=True) or {}
        if any(token.name == name and digest != _hash(secret) for digest, token in tokens.items()):
            raise UsageError(f'There is already a token named "{name}": revoke it first, or choose another name.')
        _TOKENS.put(tx, tokens | {_hash(secret): Token(name, role, datetime.now(UTC))})

    store.write(write)
    return secret


def add_first(store: Store) -> str | None:
    """Make an admin's token and return its secret, unless this store has ever had a token."""
    secret = _new_secret()

    def write(tx: Transaction) -> Token | None:
        if _TOKENS.get(tx, lock=True) is None:
            _TOKENS.put(tx, {_hash(secret): Token("admin", "admin", datetime.now(UTC))})
        return token_for_secret(tx, secret)

    return secret if store.write(write) else None


def revoke(store: Store, name: str) -> None:
    """Delete a token. Its sessions end with it."""

    def write(tx: Transaction) -> None:
        tokens = _TOKENS.get(tx, lock=True) or {}
        others = {digest: token for digest, token in tokens.items() if token.name != name}
        if others == tokens:
            raise NotFound(f'There is no token named "{name}".')
        _TOKENS.put(tx, others)

    store.write(write)


def list_tokens(tx: Transaction) -> list[Token]:
    """Return every token, in the order of their names."""
    return sorted((_TOKENS.get(tx) or {}).values(), key=lambda token: token.name)


def token_for_secret(tx: Transaction, secret: str) -> Token | None:
    """Return the token that has this secret, if any."""
    return (_TOKENS.get(tx) or {}).get(_hash(secret))


def token_for_session(tx: Transaction, cookie: str) -> Token | None:
    """Return the token that opened the session with this cookie, unless either has ended."""
    session = _SESSIONS.one(tx, _hash(cookie))
    return (_TOKENS.get(tx) or {}).get(session.token) if session and session.until > tx.now() else None


def open_session(tx: Transaction, secret: str) -> str:
    """Open a session for a token, and return its cookie. Sessions that have ended are deleted."""
    now, cookie = tx.now(), secrets.token_urlsafe(32)
    _SESSIONS.delete(tx, [key for key, session in _SESSIONS.all(tx).items() if session.until <= now])
    _SESSIONS.put(tx, {_hash(cookie): _Session(_hash(secret), now + SESSION_DAYS * DAY)})
    return cookie


def close_session(tx: Transaction, cookie: str) -> None:
    """End the session with this cookie."""
    _SESSIONS.delete(tx, [_hash(cookie)])


def csrf_token(cookie: str) -> str:
    """Return the token that a page of this session must send with each change."""
    return _hash(f"csrf {cookie}")


def link(address: str, secret: str) -> str:
    """Return the link with which a token signs in to the console at this address."""
    return f"{address.rstrip('/')}/login?token={secret}"


def _new_secret() -> str:
    return f"enwalk_{secrets.token_hex(24)}"


def _hash(secret: str) -> str:
    """Return a fast hash. A secret is random and long, so a slow one would add nothing."""
    return sha256(secret.encode(errors="replace")).hexdigest()
