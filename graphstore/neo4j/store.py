"""Connects to Neo4j, creates its schema, and runs each transaction again until it succeeds."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import neo4j
from neo4j import exceptions
from tenacity import Retrying, retry_if_exception, wait_exponential, wait_random_exponential

from graphstore.neo4j.transaction import Neo4jTransaction
from graphstore.records.collection import FORMAT
from graphstore.runtime.errors import EnwalkError, TransactionTooLarge, Unavailable
from graphstore.store import FORMAT_VERSION, Conflict, Result, Store, Transaction, check_format

logging.getLogger("neo4j").addHandler(logging.NullHandler())

_SCHEMA = {
    "enwalk_account": "CREATE CONSTRAINT enwalk_account IF NOT EXISTS FOR (a:Account) REQUIRE a.id IS UNIQUE",
    "enwalk_record": "CREATE CONSTRAINT enwalk_record IF NOT EXISTS FOR (r:EnwalkRecord) REQUIRE r.key IS UNIQUE",
    "enwalk_stale": "CREATE INDEX enwalk_stale IF NOT EXISTS FOR (a:Account) ON (a.stale_since)",
    "enwalk_handle": "CREATE INDEX enwalk_handle IF NOT EXISTS FOR (a:Account) ON (a.handle)",
    # The author's lock keeps tweets unique, which is cheaper than a constraint.
    "enwalk_tweet": "CREATE INDEX enwalk_tweet IF NOT EXISTS FOR (t:Tweet) ON (t.id, t.account)",
}
_TRANSACTION_SECONDS = 120
"""After this long, the server frees the locks of a client that has stalled."""
_FIRST_RETRY_SECONDS, _RETRY_SECONDS = 2.0, 45.0
"""How long a server is retried if it has never answered, and if it has answered before."""
_MEMORY_RETRY_SECONDS, _MIN_MEMORY_ATTEMPTS = 10.0, 3
"""A transaction that finds the server's memory full is retried for this long, and at least this often."""
_BACKOFF = wait_exponential(0.01, max=1) + wait_random_exponential(0.01, max=1)
"""Half of each pause is random, so that writers that deadlocked do not meet again."""
_SECONDS_BEFORE_GROWING = 600.0
_TOO_LARGE_CODES = ("OutOfMemory", "TransactionTimedOut")
_TRANSIENT_CODES = ("EntityNotFound", "LockClientStopped", "Terminated", "ConstraintValidationFailed")


class MemoryPoolFull(TransactionTooLarge, Unavailable):
    """The memory that all transactions share is full, so a smaller one may succeed, or this one later."""


class _TransientFailure(Unavailable):
    """The server is away, or the transaction collided with another."""


@dataclass(frozen=True)
class Neo4jServer:
    """These settings say where a Neo4j server is and how to log in to it."""

    url: str
    user: str = "neo4j"
    password: str | None = field(default=None, repr=False)
    database: str | None = None
    ca_file: Path | None = None
    """Certificates to trust in place of the system's."""


class Neo4jStore(Store):
    """This store is a database on a Neo4j server. Opening it creates any missing constraints and indexes."""

    remote = True

    def __init__(self, server: Neo4jServer) -> None:
        if "@" in server.url:
            raise EnwalkError(
                "The store's address holds a user: set ENWALK_NEO4J_USER and ENWALK_NEO4J_PASSWORD instead."
            )
        self._server = server
        self._retry_seconds = _FIRST_RETRY_SECONDS
        self._usual_batch, self._resized_at = 0, 0.0
        """The size that batches grow back to after a shortage of memory, and when they last changed size."""
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def read(self, work: Callable[[Transaction], Result]) -> Result:
        """Run a function as a write, so that in a cluster it runs on the leader and sees all that was committed."""
        return self.write(work)

    def write(self, work: Callable[[Transaction], Result]) -> Result:
        """Run a function in a transaction, and again after a deadlock or a short outage."""
        if self.batch_events < self._usual_batch and time.monotonic() - self._resized_at > _SECONDS_BEFORE_GROWING:
            self.batch_events, self._resized_at = min(2 * self.batch_events, self._usual_batch), time.monotonic()

        def run(driver_tx: neo4j.Transaction) -> Result:
            tx = Neo4jTransaction(driver_tx)
            result = work(tx)
            tx.records.remove_placeholders()
            return result

        return self._run(run)

    def shrink_batches(self, events: int, error: TransactionTooLarge) -> None:
        """Halve the batches. If other transactions may have been the cause, they grow back later."""
        self._usual_batch = max(self._usual_batch, self.batch_events) if isinstance(error, MemoryPoolFull) else 0
        self._resized_at = time.monotonic()
        super().shrink_batches(events, error)

    def scrub(self) -> None:
        """Do nothing, since the server alone decides when freed records and old transaction logs are overwritten."""

    def close(self) -> None:
        """Close the driver. A later transaction opens a new one."""
        if "_driver" in vars(self):
            vars(self).pop("_driver").close()

    @cached_property
    def _driver(self) -> neo4j.Driver:
        server, url = self._server, self._server.url
        auth = (server.user, server.password) if server.password else None
        options: dict[str, Any] = {"telemetry_disabled": True, "notifications_min_severity": "OFF"}
        if server.ca_file:  # The driver takes certificates only if the scheme, such as neo4j+s, says nothing of TLS.
            scheme, _, rest = url.partition("://")
            url = f"{scheme.partition('+')[0]}://{rest}"
            options |= {"encrypted": True, "trusted_certificates": neo4j.TrustCustomCAs(str(server.ca_file))}
        try:
            return neo4j.GraphDatabase.driver(url, auth=auth, connection_timeout=10, **options)
        except (ValueError, OSError, exceptions.DriverError) as error:
            raise EnwalkError(f"The settings for Neo4j at {server.url} are wrong: {error}.") from error

    def _prepare(self) -> None:
        """Create what the schema lacks, and migrate an older store or refuse a newer one."""
        online = self._run(lambda tx: tx.run("SHOW INDEXES YIELD name, state WHERE state = 'ONLINE'").value("name"))
        self._retry_seconds = _RETRY_SECONDS
        if missing := [statement for name, statement in _SCHEMA.items() if name not in online]:
            for statement in (*missing, "CALL db.awaitIndexes()"):
                self._run(lambda tx: tx.run(statement).consume())  # noqa: B023
        if int(self.read(FORMAT.get) or 0) < FORMAT_VERSION:
            self.write(lambda tx: FORMAT.put(tx, str(max(FORMAT_VERSION, int(FORMAT.get(tx, lock=True) or 0)))))
        check_format(int(self.read(FORMAT.get) or 0), self._server.url)

    def _run(self, work: Callable[[neo4j.Transaction], Result]) -> Result:
        """Run a transaction until it succeeds, or until one kind of failure has gone on for too long.

        The driver's own retries leave out a commit of unknown outcome. Ours do not, as all work is safe to repeat.
        """
        failure_times: dict[type, list[float]] = {}

        def should_retry(error: BaseException) -> bool:
            times = failure_times.setdefault(type(error), [])
            times.append(time.monotonic())
            if isinstance(error, MemoryPoolFull):
                return len(times) < _MIN_MEMORY_ATTEMPTS or times[-1] - times[0] < _MEMORY_RETRY_SECONDS
            return isinstance(error, _TransientFailure) and times[-1] - times[0] <= self._retry_seconds

        return Retrying(retry=retry_if_exception(should_retry), wait=_BACKOFF)(lambda: self._attempt(work))

    def _attempt(self, work: Callable[[neo4j.Transaction], Result]) -> Result:
        """Run a transaction once, and turn the driver's errors into ours."""
        url = self._server.url
        try:
            session = self._driver.session(database=self._server.database)
            with session, session.begin_transaction(timeout=_TRANSACTION_SECONDS) as tx:
                return work(tx)
        except exceptions.AuthError as error:
            raise EnwalkError(
                f"Neo4j at {url} refused the user or the password: check ENWALK_NEO4J_USER and ENWALK_NEO4J_PASSWORD."
            ) from error
        except (Conflict, exceptions.Neo4jError, exceptions.DriverError, ValueError) as error:
            cause = str(getattr(error, "message", None) or error).partition("\n")[0].rstrip(".")
            code = str(getattr(error, "code", ""))
            if isinstance(error, ValueError) and "resolve" not in cause:  # The driver raises one for an unknown host.
                raise
            if isinstance(error, exceptions.TransientError) and "OutOfMemory" in code:
                raise MemoryPoolFull(f"Neo4j at {url} has no memory for a transaction: {cause}.") from error
            if any(part in code for part in _TOO_LARGE_CODES):
                raise TransactionTooLarge(f"Neo4j at {url} cannot hold a transaction: {cause}.") from error
            if _is_transient(error) or any(part in code for part in _TRANSIENT_CODES):
                raise _TransientFailure(f"Neo4j at {url} is not available: {cause}.") from error
            raise EnwalkError(f"Neo4j at {url} failed: {cause}.") from error


def _is_transient(error: Exception) -> bool:
    """Return whether an error may pass by itself. A server that is starting or stopping raises `DatabaseError`."""
    if isinstance(error, exceptions.Neo4jError):
        return error.is_retryable() or isinstance(error, exceptions.DatabaseError)
    return not isinstance(error, exceptions.ConfigurationError)
