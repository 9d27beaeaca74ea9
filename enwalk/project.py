"""A home folder with its store and models, and the verbs that work on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from detector.registry import Registry
from enwalk import connections, settings
from enwalk.outputs import Place, created, write_csv
from graphstore import transfer
from graphstore.columns import as_ids, rows_of
from graphstore.errors import EnwalkError, WrongCall, require
from graphstore.patience import patiently
from graphstore.progress import Stage, silent
from graphstore.store import Store, Transaction
from graphstore.totals import totals

if TYPE_CHECKING:
    from detector.model import Report
    from graphstore.snapshot import Snapshot
    from ingest.content import Lists
    from ingest.loader import Summary


@dataclass(frozen=True)
class Labelled:
    labelled: int
    matched: int
    """Those of which the store knew more than a label."""
    overruled: int
    """Those that keep another label, because a moderator gave it, or that are erased."""


class Enwalk:
    """Keywords are settings, and outrank the environment and enwalk.toml."""

    def __init__(
        self, home: Place | settings.Settings | None = None, *, progress: Stage = silent, **options: Any
    ) -> None:
        self.settings = home if isinstance(home, settings.Settings) else settings.load(home=home, **options)
        self._stage = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if "store" in vars(self):
            vars(self).pop("store").close()

    @cached_property
    def store(self) -> Store:
        store = connections.open_store(self.settings, self.settings.store)
        try:
            transfer.check_whole(store)
        except EnwalkError:
            store.close()
            raise
        return store

    def ingest(self, *files: Place) -> "Summary":
        """Store the files' events, and leave nothing stale. Running it again, whole or in part, changes nothing."""
        from ingest import files as readers
        from ingest.loader import Summary, load

        paths, lists, summary = readers.recognised(files), self._lists(), Summary()
        useless = None
        for path in paths:
            advance = self._stage(f"Reading {path.name}", path.stat().st_size)
            found = load(self.store, readers.read(path, advance), lists)
            summary.add(found)
            if found.rejected and not found.stored + found.dropped:
                useless = useless or (path, found.first_rejects[0])
        self._settle()
        if useless:
            raise EnwalkError(
                f"No line of {useless[0]} could be stored; line {useless[1].position}: {useless[1].reason}."
            )
        return summary

    def publish(self, *files: Place) -> int:
        """Send the files' events to Kafka, and return their number. Sending them again does no harm."""
        from enwalk import streaming

        return streaming.publish(self.settings, files, self._stage)

    def consume(
        self, *, until_idle: bool = False, accept_gap: bool = False, dry_run: bool = False, stop: Event | None = None
    ) -> "Summary":
        """Store events from Kafka and keep the edges fresh, until `stop` is set or, if asked, no lag and nothing stale."""
        from enwalk import streaming

        stop = stop or Event()
        connections.brokers(self.settings)
        consumer = streaming.consumer(
            self.settings, patiently(lambda: self.store, stop), self._lists(), accept_gap, dry_run, stop
        )
        if dry_run:
            consumer.dry_run()
            return consumer.summary
        streaming.consume(consumer, until_idle, self._stage)
        if not stop.is_set():
            patiently(self._settle, stop)
        return consumer.summary

    def replay(self, *, discard: bool = False) -> "Summary":
        """Read the kept rejects again. Those that are still wrong stay, unless they are to be discarded."""
        from ingest.replay import replay

        summary = replay(self.store, self._lists(), discard)
        self._settle()
        return summary

    def copy(self, to: Place) -> None:
        """Copy the whole store into an empty one: "sqlite" for this home's, a Neo4j address, or a .db file."""
        self._require_accounts()
        with connections.open_store(self.settings, str(to)) as target:
            transfer.copy(self.store, target, self._stage)

    def label(self, accounts: Iterable[str] = (), *, label: str, file: Place | None = None) -> Labelled:
        """Accounts named here get a moderator's verdict. Those in a file come from a feed, which a verdict outranks."""
        from graphstore.accounts import Accounts
        from graphstore.batch import Reject
        from graphstore.reducer.profiles import MODERATOR
        from ingest.edge_lists import read_ids
        from ingest.events import LABELS, Unchecked, check
        from ingest.loader import store_batches

        label = label.strip().lower()
        require(label in LABELS, "The label", "spammer, genuine or unknown", label)
        named = pl.DataFrame({"account": as_ids(accounts)}).with_columns(source=pl.lit(MODERATOR))
        if file is not None:
            named = pl.concat([named, read_ids(Path(file), label).to_frame().with_columns(source=pl.lit("list"))])
        if named.is_empty():
            raise WrongCall("There is no account to label: name some, or give a file of ids with --from.")
        events = named.with_columns(
            type=pl.lit("label"), label=pl.lit(label), time=pl.lit(datetime.now(UTC).isoformat())
        )
        batches = [
            check(Unchecked(part, lambda row, reason: Reject("", row, reason, b"")), self._lists())
            for part in events.with_row_index("row").iter_slices(self.store.batch_events)
        ]
        for reject in chain.from_iterable(batch.rejects for batch in batches):
            raise EnwalkError(
                f"Nothing was labelled, because id number {reject.position + 1} is wrong: {reject.reason}."
            )
        store_batches(self.store, batches)
        ids = named["account"].unique()
        after = Accounts.decode(self.store.read(lambda tx: tx.accounts(ids)))
        agreeing = int((after.labels.fill_null("unknown") == label).sum())
        return Labelled(len(ids), int(after.observed.sum()), len(ids) - agreeing)

    def status(self) -> dict[str, Any]:
        def read(tx: Transaction) -> dict[str, Any]:
            stale, oldest = tx.staleness()
            age = None if oldest is None else round((tx.now() - oldest) / 1e6, 1)
            counts = {name: count for name, count in totals(tx).items() if name not in ("linked", "writes")}
            return {**counts, "stale_accounts": stale, "stale_seconds": age}

        found = {**self.store.read(read), "model": self._models.current(), "lag": None}
        if self.settings.kafka:
            from enwalk import streaming

            found["lag"] = streaming.lag(self.settings, self.store)
        return found

    def export(self, table: str, out: Place | None = None) -> pl.DataFrame | None:
        """The accounts, follows or rejects: as a CSV file, or with no `out` as a table."""
        if out is None:
            return pl.concat(self.pages(table))
        with created(out) as file:
            write_csv(file, self.pages(table))
        return None

    def pages(self, table: str) -> Iterable[pl.DataFrame]:
        """The same table in parts, for one that is too large to hold."""
        from enwalk.exports import TABLES

        require(table in TABLES, "The table", "accounts, follows or rejects", table)
        return TABLES[table](self.store)

    def snapshot(self) -> "Snapshot":
        """The whole graph in memory, for `walk`, `embed` and `Detector`."""
        from graphstore.snapshot import Snapshot

        self._require_accounts()
        self._stage("Reading the graph", 0)
        return Snapshot.read(self.store)

    def train(self, *, seed: int = 0, threads: int | None = None) -> "Report":
        """Train a model on all the labels, and make it the current one."""
        from walker.plans import WalkPlan, cores

        plan = WalkPlan(weights=self.settings.weights, seed=seed, threads=cores() if threads is None else threads)
        snapshot = self.snapshot()
        from detector.training import train

        model = train(snapshot, snapshot.accounts.state["label"], plan, self._stage)
        self._models.add(model)
        return model.report

    def score(self, accounts: Iterable[str] | None = None) -> pl.DataFrame:
        """Most suspicious first; every account by default."""
        self._require_accounts()
        model, snapshot = self._models.load(), self.snapshot()
        from detector import scoring

        self._stage("Scoring", 0)
        subjects, degree = scoring.subjects_of(model, snapshot)
        if accounts is not None:
            subjects = subjects.take(rows_of(as_ids(accounts).unique(), snapshot.accounts.ids))
        return scoring.ranking(model, subjects, degree)

    @property
    def _models(self) -> Registry:
        return Registry(self.store, self.settings.home / "models")

    def _require_accounts(self) -> None:
        if not self.store.read(totals)["accounts"]:
            raise EnwalkError("The store is empty: run enwalk ingest FILE first.")

    def _lists(self) -> "Lists":
        from ingest.blocklists import Blocklist
        from ingest.content import Lists, entries
        from ingest.lines import text_lines

        paths = {name: getattr(self.settings, f"{name}_words") for name in ("promotional", "adult", "violent")}
        words = {name: entries(text_lines(path)) for name, path in paths.items() if path}
        return Lists(**words, blocklist=Blocklist.of(chain.from_iterable(map(text_lines, self.settings.blocklists))))

    def _settle(self) -> None:
        from graphstore.refresher import Pace, Refresher

        stale, _ = self.store.read(lambda tx: tx.staleness())
        with Refresher(self.store, Pace(write_edges=20_000)) as refresher:
            refresher.settle((self._stage if stale else silent)("Refreshing edges", stale))
