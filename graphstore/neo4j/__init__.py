"""The production store: a Neo4j server."""

import logging
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import neo4j
from neo4j import exceptions

from graphstore.neo4j import cypher
from graphstore.neo4j.transaction import Neo4jTransaction
from graphstore.records.collection import FORMAT
from graphstore.runtime.errors import EnwalkError, TransactionTooLarge, Unavailable
from graphstore.store import FORMAT_VERSION, Conflict, Result, Store, Transaction, check_format

__all__ = ["Neo4jServer", "Neo4jStore"]

logging.getLogger("neo4j").addHandler(logging.NullHandler())

_TRANSACTION_SECONDS = 120
"""After this the server frees the locks of a client that has stalled."""
_PATIENCE_AT_FIRST, _PATIENCE = 2.0, 45.0
"""Seconds for which a server that does not answer is tried again: one never reached, and one that went away."""
_MEMORY_PATIENCE, _MEMORY_TRIES = 10.0, 3
"""A transaction that finds the server's memory full is tried for so many seconds, and at least so many times."""
_SECONDS_BEFORE_GROWING = 600.0
_TOO_LARGE = ("OutOfMemory", "TransactionTimedOut")
_RUN_AGAIN = ("EntityNotFound", "LockClientStopped", "Terminated", "ConstraintValidationFailed")


class MemoryPoolFull(TransactionTooLarge, Unavailable):
    """The memory that all transactions share has stayed full, so a smaller one may succeed, or this one later."""


@dataclass(frozen=True)
class Neo4jServer:
    url: str
    user: str = "neo4j"
    password: str | None = field(default=None, repr=False)
    database: str | None = None
    ca_file: Path | None = None
    """Certificates to trust in place of the system's."""


class Neo4jStore(Store):
    remote = True

    def __init__(self, server: Neo4jServer) -> None:
        if "@" in server.url:
            raise EnwalkError(
                "The store's address holds a user: set ENWALK_NEO4J_USER and ENWALK_NEO4J_PASSWORD instead."
            )
        self._server = server
        self._patience = _PATIENCE_AT_FIRST
        self._usual_batch, self._resized_at = 0, 0.0
        """The size that batches grow back to after a shortage of memory, and when they last changed size."""
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def read(self, work: Callable[[Transaction], Result]) -> Result:
        return self.write(work)  # on a cluster's leader, so that it sees all that was committed

    def write(self, work: Callable[[Transaction], Result]) -> Result:
        if self.batch_events < self._usual_batch and time.monotonic() - self._resized_at > _SECONDS_BEFORE_GROWING:
            self.batch_events, self._resized_at = min(2 * self.batch_events, self._usual_batch), time.monotonic()
        return self._run(lambda tx: work(Neo4jTransaction(tx)))

    def take_less_than(self, events: int, refusal: TransactionTooLarge) -> None:
        """Halve the batches. If other transactions may have been the cause, they grow back later."""
        self._usual_batch = max(self._usual_batch, self.batch_events) if isinstance(refusal, MemoryPoolFull) else 0
        self._resized_at = time.monotonic()
        super().take_less_than(events, refusal)

    def scrub(self) -> None:
        """The server alone decides when freed records and old transaction logs are overwritten."""

    def close(self) -> None:
        if "_driver" in vars(self):
            vars(self).pop("_driver").close()

    @cached_property
    def _driver(self) -> neo4j.Driver:
        server, url = self._server, self._server.url
        options: dict[str, Any] = {
            "telemetry_disabled": True,
            "notifications_min_severity": "OFF",
            "connection_timeout": 10,
        }
        if server.ca_file:
            scheme, _, rest = url.partition("://")
            url = f"{scheme.partition('+')[0]}://{rest}"
            options |= {"encrypted": True, "trusted_certificates": neo4j.TrustCustomCAs(str(server.ca_file))}
        try:
            return neo4j.GraphDatabase.driver(
                url, auth=(server.user, server.password) if server.password else None, **options
            )
        except (ValueError, OSError, exceptions.DriverError) as error:
            raise EnwalkError(f"The settings for Neo4j at {server.url} are wrong: {error}.") from error

    def _prepare(self) -> None:
        online = self._run(lambda tx: tx.run(cypher.INDEXES).value()[0])
        self._patience = _PATIENCE
        if missing := [statement for name, statement in cypher.SCHEMA.items() if name not in online]:
            for statement in (*missing, cypher.AWAIT_INDEXES):
                self._run(lambda tx: tx.run(statement).consume())  # noqa: B023
        if int(self.read(FORMAT.get) or 0) < FORMAT_VERSION:
            self.write(lambda tx: FORMAT.put(tx, str(max(FORMAT_VERSION, int(FORMAT.get(tx, lock=True) or 0)))))
        check_format(int(self.read(FORMAT.get) or 0), self._server.url)

    def _run(self, work: Callable[[neo4j.Transaction], Result]) -> Result:
        """Every transaction is safe to repeat, so one is also run again when its commit has an unknown outcome."""
        url, pause, failing_since = self._server.url, 0.02, None
        shortages: list[float] = []
        while True:
            try:
                with self._driver.session(database=self._server.database) as session:
                    with session.begin_transaction(timeout=_TRANSACTION_SECONDS) as tx:
                        result = work(tx)
                    return result
            except exceptions.AuthError as error:
                raise EnwalkError(
                    f"Neo4j at {url} refused the user or the password: check ENWALK_NEO4J_USER and ENWALK_NEO4J_PASSWORD."
                ) from error
            except (Conflict, exceptions.Neo4jError, exceptions.DriverError, ValueError) as error:
                cause = str(getattr(error, "message", None) or error).partition("\n")[0].rstrip(".")
                if isinstance(error, ValueError) and "resolve" not in cause:
                    raise
                code = str(getattr(error, "code", ""))
                if isinstance(error, exceptions.TransientError) and "OutOfMemory" in code:
                    shortages.append(time.monotonic())
                    if len(shortages) >= _MEMORY_TRIES and shortages[-1] - shortages[0] >= _MEMORY_PATIENCE:
                        raise MemoryPoolFull(f"Neo4j at {url} has no memory for a transaction: {cause}.") from error
                elif any(part in code for part in _TOO_LARGE):
                    raise TransactionTooLarge(f"Neo4j at {url} cannot hold a transaction: {cause}.") from error
                elif not _passing(error):
                    raise EnwalkError(f"Neo4j at {url} failed: {cause}.") from error
                else:
                    failing_since = failing_since or time.monotonic()
                    if time.monotonic() - failing_since > self._patience:
                        raise Unavailable(f"Neo4j at {url} is not available: {cause}.") from error
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, 2.0)


def _passing(error: Exception) -> bool:
    if isinstance(error, exceptions.Neo4jError):
        starting_or_stopping = isinstance(error, exceptions.DatabaseError)
        return error.is_retryable() or starting_or_stopping or any(part in (error.code or "") for part in _RUN_AGAIN)
    return not isinstance(error, exceptions.ConfigurationError)
