"""Named tokens, and the browser sessions that they open. Only hashes are stored, so the store gives neither away."""

import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from typing import Literal, get_args

import msgspec

from enwalk.review.errors import NotFound
from graphstore.columns import DAY
from graphstore.records.collection import METADATA
from graphstore.runtime.errors import UsageError, require
from graphstore.store import Store, Transaction

Role = Literal["viewer", "reviewer", "ingest", "admin"]
Right = Literal["read", "score", "judge", "post", "administer"]

RIGHTS: dict[Role, tuple[Right, ...]] = {
    "viewer": ("read", "score"),
    "reviewer": ("read", "score", "judge"),
    "ingest": ("post", "score"),
    "admin": get_args(Right),
}
TOKENS = "token"
SESSIONS = "session"
SESSION_DAYS = 14


@dataclass(frozen=True)
class Token:
    name: str
    role: Role
    created: datetime

    def may(self, right: Right) -> bool:
        return right in RIGHTS[self.role]


class _Session(msgspec.Struct):
    token: str
    until: int


def add(store: Store, name: str, role: Role) -> str:
    """Returns the secret, which cannot be had again."""
    require(bool(re.fullmatch(r"\w[\w.@-]{0,63}", name)), "The name", "up to 64 letters, digits or . @ - _", name)
    require(role in RIGHTS, "The role", "viewer, reviewer, ingest or admin", role)
    secret = _secret()

    def write(tx: Transaction) -> None:
        tokens = _tokens(tx, lock=True)
        if any(token.name == name and digest != _hash(secret) for digest, token in tokens.items()):
            raise UsageError(f'There is already a token named "{name}": revoke it first, or choose another name.')
        _save(tx, tokens | {_hash(secret): Token(name, role, datetime.now(UTC))})

    store.write(write)
    return secret


def add_first(store: Store) -> str | None:
    """An admin's secret, unless this store has ever had a token."""
    secret = _secret()

    def write(tx: Transaction) -> bool:
        if not tx.records.lock(TOKENS, ["all"]):
            _save(tx, {_hash(secret): Token("admin", "admin", datetime.now(UTC))})
        return _hash(secret) in _tokens(tx)

    return secret if store.write(write) else None


def revoke(store: Store, name: str) -> None:
    """Its sessions end with it."""

    def write(tx: Transaction) -> None:
        tokens = _tokens(tx, lock=True)
        if len(kept := {digest: token for digest, token in tokens.items() if token.name != name}) == len(tokens):
            raise NotFound(f'There is no token named "{name}".')
        _save(tx, kept)

    store.write(write)


def listed(tx: Transaction) -> list[Token]:
    return sorted(_tokens(tx).values(), key=lambda token: token.name)


def of_secret(tx: Transaction, secret: str) -> Token | None:
    return _tokens(tx).get(_hash(secret))


def of_session(tx: Transaction, cookie: str) -> Token | None:
    for value in tx.records.get(SESSIONS, [_hash(cookie)]).values():
        if (session := msgspec.json.decode(value, type=_Session)).until > tx.now():
            return _tokens(tx).get(session.token)
    return None


def open_session(tx: Transaction, secret: str) -> str:
    """Returns the cookie."""
    now, cookie = tx.now(), secrets.token_urlsafe(32)
    ended = [
        key
        for key, value in tx.records.scan(SESSIONS, limit=10**9).items()
        if msgspec.json.decode(value, type=_Session).until <= now
    ]
    session = msgspec.json.encode(_Session(_hash(secret), now + SESSION_DAYS * DAY)).decode()
    tx.records.put(SESSIONS, {**dict.fromkeys(ended), _hash(cookie): session})
    return cookie


def close_session(tx: Transaction, cookie: str) -> None:
    tx.records.put(SESSIONS, {_hash(cookie): None})


def csrf_token(cookie: str) -> str:
    return _hash(f"csrf {cookie}")


def note_address(tx: Transaction, address: str) -> None:
    """So that a command can print links to the console, whichever port it found free."""
    tx.records.put(METADATA.kind, {"console": address})


def noted_address(tx: Transaction) -> str | None:
    return tx.records.get(METADATA.kind, ["console"]).get("console")


def link(address: str, secret: str) -> str:
    return f"{address.rstrip('/')}/login?token={secret}"


def _secret() -> str:
    return f"enwalk_{secrets.token_hex(24)}"


def _hash(secret: str) -> str:
    """A secret is random and long, so a slow hash would add nothing."""
    return sha256(secret.encode(errors="replace")).hexdigest()


def _tokens(tx: Transaction, lock: bool = False) -> dict[str, Token]:
    found = (tx.records.lock if lock else tx.records.get)(TOKENS, ["all"])
    return msgspec.json.decode(found.get("all", "{}"), type=dict[str, Token])


def _save(tx: Transaction, tokens: dict[str, Token]) -> None:
    tx.records.put(TOKENS, {"all": msgspec.json.encode(tokens).decode()})
