"""Brings the dynamics of edges up to date with their accounts, and sweeps up after erasures."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from threading import Event
from typing import Self

import numpy as np
import polars as pl

from graphstore import dynamics
from graphstore.accounts.state import Accounts
from graphstore.columns import positions
from graphstore.graph_reader import GraphReader
from graphstore.records.lease import Lease, LeaseLost
from graphstore.records.totals import totals
from graphstore.reducer import erasure
from graphstore.runtime.errors import EnwalkError, TransactionTooLarge
from graphstore.runtime.progress import OnProgress, ignore_progress
from graphstore.runtime.retry import retry_unavailable
from graphstore.store import Store, Transaction

_MUCH = 0.2
"""Of the accounts that have an edge."""


@dataclass(frozen=True)
class RefreshLimits:
    hub_degree: int = 1_000
    hub_rest: float = 60.0
    """Seconds for which a hub stays stale before it is visited, unless someone waits for it."""
    round_edges: int = 400_000
    """Edges that are read at once."""
    part_edges: int = 20_000
    """A hub with more edges than this is visited so many at a time, between rounds of other accounts."""
    write_edges: int = 5_000
    """Edges that one transaction writes. It holds the locks of both their ends, which a batch may be waiting for."""
    lease_seconds: float = 10.0


class Refresher:
    """Works in short steps under a lease. It clears only the version that it read, so no change is ever missed."""

    def __init__(self, store: Store, pace: RefreshLimits = RefreshLimits()) -> None:
        self._store = store
        self._pace = pace
        self._lease = Lease("refresher", pace.lease_seconds)
        self._leased = False
        self._hub_visit: Iterator[int] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(EnwalkError):  # the lease lapses anyway
            self._release()

    def settle(self, advance: OnProgress = ignore_progress) -> None:
        """Return once every mark made until now is cleared, by this process or by the one that holds the lease."""
        until, erased = self._store.read(lambda tx: (now := tx.now(), erasure.pending(tx, now)))
        with suppress(LeaseLost, TransactionTooLarge):
            self._overhaul(until, advance)
        self._settle(until, advance)
        if erased:  # the sweep has marked their neighbours
            self._settle(self._store.read(lambda tx: tx.now()), advance)
        self._release()

    def keep_up(self, stop: Event, catching_up: Callable[[], bool]) -> None:
        """Refresh until told to stop, with a short rest after each step.

        During a catch-up it stands back, since marks merge for free while they wait, but never for good.
        """
        rested_since = time.monotonic()
        while not stop.wait(0.5):
            if not catching_up() or time.monotonic() - rested_since > self._pace.hub_rest:
                retry_unavailable(self.step, stop)
                rested_since = time.monotonic()

    def step(self) -> bool:
        """Do a bounded piece of whatever is due, and say whether there was any for this process."""
        now = self._store.read(lambda tx: tx.now())
        hubs_before = now - int(self._pace.hub_rest * 1e6)
        if not self._store.read(partial(self._work_waits, before=now, hubs_before=hubs_before)):
            self._release()
            return False
        self._step(now, hubs_before)
        return self._leased

    def _settle(self, until: int, advance: OnProgress) -> None:
        while self._store.read(partial(self._work_waits, before=until, hubs_before=until)):
            advance(cleared := self._step(until, until))
            if not self._leased and not cleared:
                time.sleep(0.2)

    def _overhaul(self, until: int, advance: OnProgress) -> None:
        """Where much is stale, one pass over the graph reads each account and edge once, and rounds would many times.

        The marks are read first. An account whose version then stays has the same edges throughout, so the other
        end of each has an edge, and would be marked if it changed.
        """
        stale, counts = self._store.read(lambda tx: (tx.staleness()[0], totals(tx)))
        if counts["follows"] <= self._pace.round_edges or stale < _MUCH * counts["linked"]:
            return
        self._leased = self._store.write(self._lease.take)
        if not self._leased:
            return
        read_at, marks = self._store.read(lambda tx: (tx.now(), tx.stale(until, until, 0, stale)))
        census = GraphReader.take(self._store, lambda _: self._store.write(self._lease.fence))
        traits, marked = dynamics.DynamicsInputs.of(census.accounts), census.accounts.ids.is_in(marks["id"].implode())
        told = 0
        for done, edges in enumerate(census.follows("dynamics"), 1):
            edges = edges.filter(marked.gather(edges["a"]) | marked.gather(edges["b"]))
            self._write(_outdated(edges, traits))
            advance(-told + (told := len(marks) * done // len(census.ranges)))
        self._clear(marks, read_at)

    def _work_waits(self, tx: Transaction, before: int, hubs_before: int) -> bool:
        return bool(len(tx.stale(before, hubs_before, self._pace.hub_degree, 1)) or erasure.pending(tx, before))

    def _release(self) -> None:
        self._hub_visit = None
        if self._leased:
            self._store.write(self._lease.release)
            self._leased = False

    def _step(self, before: int, hubs_before: int) -> int:
        """One chunk of a sweep, one round of accounts, and one part of a great hub, so that none starves the others."""
        self._leased = self._store.write(self._lease.take)
        try:
            if not self._leased:
                raise LeaseLost
            if erased := self._store.read(partial(erasure.pending, before=before)):
                self._fenced(partial(erasure.sweep, erased=erased))
            return self._round(before, hubs_before)
        except LeaseLost:
            self._leased, self._hub_visit = False, None
            return 0

    def _round(self, before: int, hubs_before: int) -> int:
        pace = self._pace
        read_at, marks = self._store.read(
            lambda tx: (tx.now(), tx.stale(before, hubs_before, pace.hub_degree, pace.round_edges // 4))
        )
        great = pl.col("degree") > pace.part_edges
        ordinary = marks.filter(~great).filter(pl.col("degree").cum_sum() - pl.col("degree") < pace.round_edges)
        cleared = sum(self._visit(ordinary, read_at, pace.round_edges + pace.part_edges))
        if self._hub_visit is None:
            self._hub_visit = self._visit(marks.filter(great).head(1), read_at, pace.part_edges)
        done = next(self._hub_visit, None)
        if done != 0:
            self._hub_visit = None
        return cleared + (done or 0)

    def _visit(self, marks: pl.DataFrame, read_at: int, part_edges: int) -> Iterator[int]:
        """Refresh these accounts' edges, and pause between parts. Yields the number of accounts finished."""
        if marks.is_empty():
            return
        edges = self._store.read(lambda tx: tx.edges_at(marks["id"]))
        for number, part in enumerate(edges.iter_slices(part_edges)):
            if number:
                yield 0
            accounts = Accounts.decode(self._store.read(methodcaller("accounts", _ends(part))))
            a, b = positions(part["follower"], accounts.ids), positions(part["followed"], accounts.ids)
            known = part.with_columns(a=a, b=b).filter(np.minimum(a, b) >= 0)
            self._write(_outdated(known, dynamics.DynamicsInputs.of(accounts)))
        self._clear(marks, read_at)
        yield len(marks)

    def _write(self, edges: pl.DataFrame) -> None:
        for some in edges.iter_slices(self._pace.write_edges):
            self._fenced(partial(_write_dynamics, edges=some))

    def _clear(self, marks: pl.DataFrame, read_at: int) -> None:
        for some in marks.sort("id").iter_slices(self._pace.write_edges):
            self._fenced(partial(_clear, marks=some, read_at=read_at))

    def _fenced(self, work: Callable[[Transaction], None]) -> None:
        def fenced(tx: Transaction) -> None:
            self._lease.fence(tx)
            work(tx)

        self._store.write(fenced)


def _outdated(edges: pl.DataFrame, traits: dynamics.DynamicsInputs) -> pl.DataFrame:
    """The EDGE rows to write, of edges whose ends are at the rows `a` and `b`."""
    values = pl.Series(dynamics.pack(traits.dynamics(edges["a"].to_numpy(), edges["b"].to_numpy())))
    return edges.select("follower", "followed", dynamics=values).filter(values != edges["dynamics"])


def _ends(edges: pl.DataFrame) -> pl.Series:
    return pl.concat([edges["follower"], edges["followed"]]).unique().sort()


def _write_dynamics(tx: Transaction, edges: pl.DataFrame) -> None:
    tx.lock(_ends(edges))
    tx.put_dynamics(edges)


def _clear(tx: Transaction, marks: pl.DataFrame, read_at: int) -> None:
    """An account that was written meanwhile stays stale, but only since the moment that it was read."""
    tx.lock(marks["id"])
    rows = tx.accounts(marks["id"]).join(marks, on="id", suffix="_read")
    still_stale = pl.col("version") != pl.col("version_read")
    tx.put_accounts(rows.select("id", stale_since=pl.when(still_stale).then(pl.lit(read_at + 1, pl.Int64))))
