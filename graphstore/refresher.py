"""Updates the dynamics of the edges of stale accounts, and sweeps erased accounts out of the graph.

An edge's dynamics depend on both of its accounts, so one tweet can outdate thousands of edges. The reducer therefore
only records that the account is stale. The refresher later reads the account's version and its edges, writes the
dynamics that differ, and clears the staleness if the version is still the same. So no change is ever missed, and no
account stays locked for long.

One process refreshes at a time, under a lease. Each *step* does one chunk of a sweep, one *round* of ordinary accounts,
and one *part* of the edges of a very large hub, so that none of the three starves the others.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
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
from graphstore.store import Store, Transaction, endpoints

_MIN_SHARE_FOR_FULL_PASS = 0.2
"""If this share of the accounts that have an edge is stale, one pass over the whole graph is quicker than rounds."""


@dataclass(frozen=True)
class RefreshLimits:
    """These limits bound how much the refresher does at a time."""

    hub_degree: int = 1_000
    """An account with more edges than this is a hub."""
    hub_delay: float = 60.0
    """A hub stays stale for this many seconds before it is refreshed, unless someone waits for it."""
    round_edges: int = 400_000
    """A round reads about this many edges."""
    part_edges: int = 20_000
    """A hub with more edges than this is refreshed this many at a time, between rounds."""
    write_edges: int = 5_000
    """A transaction writes this many edges. It locks both their ends, which a batch may be waiting for."""


class Refresher:
    """A refresher works through a store's stale accounts. Use it in a `with` block, whose end frees its lease."""

    def __init__(self, store: Store, limits: RefreshLimits = RefreshLimits()) -> None:
        self._store = store
        self._limits = limits
        self._lease = Lease("refresher", seconds=10)
        self._has_lease = False
        self._hub_parts: Iterator[int] | None = None
        """The refresh of a very large hub, while one is under way."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(EnwalkError):  # The lease lapses anyway.
            self._release()

    def refresh_all(self, advance: OnProgress = ignore_progress) -> None:
        """Return once all that is stale or erased now is dealt with, by this process or by the one with the lease.

        `advance` is called with the number of accounts refreshed.
        """
        now = self._store.read(lambda tx: tx.now())
        erased = self._store.read(partial(erasure.pending_sweeps, before=now))
        with suppress(LeaseLost, TransactionTooLarge):
            self._full_pass(now, advance)
        self._step_until_done(now, advance)
        if erased:  # The sweep has made their neighbours stale.
            self._step_until_done(self._store.read(lambda tx: tx.now()), advance)
        self._release()

    def run(self, stop: Event, catching_up: Callable[[], bool]) -> None:
        """Do steps until `stop` is set, with a short pause after each.

        While a writer is catching up, steps are rare, since an account that changes many times needs only one refresh.
        """
        last_step = time.monotonic()
        while not stop.wait(0.5):
            if not catching_up() or time.monotonic() - last_step > self._limits.hub_delay:
                retry_unavailable(self.step, stop)
                last_step = time.monotonic()

    def step(self) -> bool:
        """Do a bounded piece of whatever is due, and return whether there was any for this process."""
        now = self._store.read(lambda tx: tx.now())
        hubs_before = now - int(self._limits.hub_delay * 1e6)
        if self._store.read(partial(self._has_work, before=now, hubs_before=hubs_before)):
            self._step(now, hubs_before)
        else:
            self._release()
        return self._has_lease

    def _step_until_done(self, before: int, advance: OnProgress) -> None:
        while self._store.read(partial(self._has_work, before=before, hubs_before=before)):
            advance(self._step(before, before))
            if not self._has_lease:
                time.sleep(0.2)

    def _full_pass(self, before: int, advance: OnProgress) -> None:
        """If much is stale, refresh it in one pass that reads each account and edge once, as rounds would not.

        The stale accounts are read first. One whose version then stays the same has the same edges throughout. So the
        other end of each of those edges has an edge, and would itself become stale if it changed.
        """
        count, sizes = self._store.read(lambda tx: (tx.staleness()[0], totals(tx)))
        if sizes["follows"] <= self._limits.round_edges or count < _MIN_SHARE_FOR_FULL_PASS * sizes["linked"]:
            return
        self._acquire()
        read_at, stale = self._store.read(lambda tx: (tx.now(), tx.stale_accounts(before, before, 0, count)))
        graph = GraphReader(self._store, lambda _: self._store.write(self._lease.fence))
        inputs = dynamics.DynamicsInputs(graph.accounts)
        is_stale = graph.accounts.ids.is_in(stale["id"].implode())
        pages = len(graph.ranges)
        for page, edges in enumerate(graph.follows("dynamics")):
            self._write_dynamics(edges.filter(is_stale.gather(edges["a"]) | is_stale.gather(edges["b"])), inputs)
            advance(len(stale) * (page + 1) // pages - len(stale) * page // pages)
        self._clear_staleness(stale, read_at)

    def _has_work(self, tx: Transaction, before: int, hubs_before: int) -> bool:
        return bool(
            len(tx.stale_accounts(before, hubs_before, self._limits.hub_degree, 1))
            or erasure.pending_sweeps(tx, before)
        )

    def _acquire(self) -> None:
        """Take the lease, or raise `LeaseLost` if another process has it."""
        self._has_lease = self._store.write(self._lease.acquire)
        if not self._has_lease:
            raise LeaseLost

    def _release(self) -> None:
        self._hub_parts = None
        if self._has_lease:
            self._store.write(self._lease.release)
            self._has_lease = False

    def _step(self, before: int, hubs_before: int) -> int:
        """Do one step if the lease can be had, and return the number of accounts refreshed."""
        try:
            self._acquire()
            if erased := self._store.read(partial(erasure.pending_sweeps, before=before)):
                self._write(partial(erasure.sweep, erased=erased))
            return self._round(before, hubs_before)
        except LeaseLost:
            self._has_lease, self._hub_parts = False, None
            return 0

    def _round(self, before: int, hubs_before: int) -> int:
        """Refresh one round of accounts and one part of a very large hub, and return the number of accounts done."""
        limits = self._limits
        read_at, stale = self._store.read(
            lambda tx: (tx.now(), tx.stale_accounts(before, hubs_before, limits.hub_degree, limits.round_edges // 4))
        )
        is_large = pl.col("degree") > limits.part_edges
        ordinary = stale.filter(~is_large).filter(pl.col("degree").cum_sum() - pl.col("degree") < limits.round_edges)
        refreshed = sum(self._refresh_in_parts(ordinary, read_at, limits.round_edges + limits.part_edges))
        if self._hub_parts is None:
            self._hub_parts = self._refresh_in_parts(stale.filter(is_large).head(1), read_at, limits.part_edges)
        hubs_refreshed = next(self._hub_parts, None)
        if hubs_refreshed != 0:  # The hub is done, or there was none.
            self._hub_parts = None
        return refreshed + (hubs_refreshed or 0)

    def _refresh_in_parts(self, stale: pl.DataFrame, read_at: int, part_edges: int) -> Iterator[int]:
        """Refresh these accounts' edges. Yield 0 between parts, and the number of accounts at the end."""
        if stale.is_empty():
            return
        edges = self._store.read(lambda tx: tx.edges_at(stale["id"]))
        for number, part in enumerate(edges.iter_slices(part_edges)):
            if number:
                yield 0
            accounts = Accounts.decode(self._store.read(lambda tx: tx.accounts(endpoints(part))))  # noqa: B023
            a, b = positions(part["follower"], accounts.ids), positions(part["followed"], accounts.ids)
            existing = part.with_columns(a=a, b=b).filter(np.minimum(a, b) >= 0)
            self._write_dynamics(existing, dynamics.DynamicsInputs(accounts))
        self._clear_staleness(stale, read_at)
        yield len(stale)

    def _write_dynamics(self, edges: pl.DataFrame, inputs: dynamics.DynamicsInputs) -> None:
        """Write the dynamics that differ from those in `edges`, whose columns `a` and `b` are rows of `inputs`."""

        def write(tx: Transaction, chunk: pl.DataFrame) -> None:
            tx.lock(endpoints(chunk))
            tx.put_dynamics(chunk)

        values = pl.Series(dynamics.pack(inputs.dynamics(edges["a"].to_numpy(), edges["b"].to_numpy())))
        outdated = edges.select("follower", "followed", dynamics=values).filter(values != edges["dynamics"])
        for chunk in outdated.iter_slices(self._limits.write_edges):
            self._write(partial(write, chunk=chunk))

    def _clear_staleness(self, stale: pl.DataFrame, read_at: int) -> None:
        """Make these accounts current. One that was written after `read_at` stays stale, but only since then."""

        def write(tx: Transaction, chunk: pl.DataFrame) -> None:
            tx.lock(chunk["id"])
            rows = tx.accounts(chunk["id"]).join(chunk, on="id", suffix="_read")
            still_stale = pl.col("version") != pl.col("version_read")
            tx.put_accounts(rows.select("id", stale_since=pl.when(still_stale).then(pl.lit(read_at + 1, pl.Int64))))

        for chunk in stale.sort("id").iter_slices(self._limits.write_edges):
            self._write(partial(write, chunk=chunk))

    def _write(self, work: Callable[[Transaction], None]) -> None:
        """Run a write in a transaction that fails if the lease has been lost."""

        def fenced(tx: Transaction) -> None:
            self._lease.fence(tx)
            work(tx)

        self._store.write(fenced)
