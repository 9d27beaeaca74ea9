"""A home folder with its store and models, and the verbs that work on them."""

import os
import time
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Self

import polars as pl

from detector.registry.versions import Registry
from enwalk import settings
from enwalk.alerting import outbox
from enwalk.output.files import FilePath, create_output, write_csv
from enwalk.review import addresses
from enwalk.settings import connections
from graphstore import transfer
from graphstore.columns import as_ids
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, require
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.retry import ignore_outage_on_stop, retry_unavailable
from graphstore.store import Store, Transaction

if TYPE_CHECKING:
    from detector.registry.promotion import Comparison
    from detector.registry.retraining import TrainingResult
    from enwalk.alerting.alerts import AlertPolicy
    from enwalk.operations.erasure import ErasureResult
    from enwalk.review.verdicts import LabelResult
    from enwalk.studies.replay import ReplayResult
    from graphstore.snapshot import Snapshot
    from ingest.content.checks import Lists
    from ingest.loader import IngestSummary


class Enwalk:
    """Keywords are settings, and outrank the environment and enwalk.toml."""

    def __init__(
        self, home: FilePath | settings.Settings | None = None, *, progress: OnStage = ignore_stage, **options: Any
    ) -> None:
        self.settings = home if isinstance(home, settings.Settings) else settings.load(home=home, **options)
        self.stage = progress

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
            transfer.check_complete(store)
        except EnwalkError:
            store.close()
            raise
        return store

    def ingest(self, *files: FilePath, dry_run: bool = False, **reading: Any) -> "IngestSummary":
        """Store the files' events, and leave nothing stale. Running it again, whole or in part, changes nothing.

        Keywords are the options of `enwalk ingest`, such as format="jetstream" or columns={"account": "user_id"}.
        """
        from enwalk.operations import ingestion

        found = ingestion.recognised(self, files, reading)
        summary = ingestion.ingest(self, found, self._lists(writing=not dry_run), self.stage, dry_run)
        if not dry_run:
            self._settle()
            ingestion.require_use(summary)
        return summary

    def publish(self, *files: FilePath, **reading: Any) -> int:
        """Send the files' events to Kafka, and return their number. Sending them again does no harm."""
        from enwalk.operations import ingestion, streaming

        connections.brokers(self.settings)
        return streaming.publish(self.settings, ingestion.recognised(self, files, reading), self.stage)

    def consume(
        self, *, until_idle: bool = False, accept_gap: bool = False, dry_run: bool = False, stop: Event | None = None
    ) -> "IngestSummary":
        """Store events from Kafka and keep the edges fresh, until `stop` is set or, if asked, no lag and nothing stale."""
        from enwalk.operations import lists, streaming
        from ingest.loader import IngestSummary

        stop, summary = stop or Event(), IngestSummary()
        connections.brokers(self.settings)
        with ignore_outage_on_stop(stop):
            store = retry_unavailable(lambda: self.store, stop)
            with nullcontext(self._lists()) if dry_run else lists.kept_current(self.settings, store, stop) as in_force:
                consumer = streaming.consumer(self.settings, store, in_force, accept_gap, dry_run, stop)
                summary = consumer.summary
                if dry_run:
                    consumer.dry_run()
                else:
                    streaming.consume(consumer, until_idle, self.stage)
            if not dry_run and not stop.is_set():
                retry_unavailable(self._settle, stop)
        return summary

    def listen(self, platform: str, *, to: str = "store", stop: Event | None = None) -> "IngestSummary":
        """The live stream of "jetstream" or "mastodon" into the "store" or "kafka", until `stop` is set."""
        from enwalk.operations import listening

        stop = stop or Event()
        return listening.listen(self.settings, retry_unavailable(lambda: self.store, stop), platform, to, stop)

    def replay(self, *, discard: bool = False) -> "IngestSummary":
        """Read the kept rejects again. Those that are still wrong stay, unless they are to be discarded."""
        from enwalk.operations.ingestion import of_topic
        from ingest.replay import replay

        summary = replay(self.store, self._lists(writing=True), discard, cache(partial(of_topic, self.settings)))
        self._settle()
        return summary

    def copy(self, to: FilePath) -> None:
        """Copy the whole store into an empty one: "sqlite" for this home's, a Neo4j address, or a .db file."""
        self._require_accounts()
        with connections.open_store(self.settings, str(to)) as target:
            transfer.copy(self.store, target, self.stage)

    def backup(self, folder: FilePath) -> None:
        """Save the store, the models and enwalk.toml in a new folder, which is itself a home."""
        from enwalk.operations import backup

        self._require_accounts()
        backup.back_up(self, Path(folder))

    def restore(self, folder: FilePath) -> None:
        """Fill this project's store, which must be empty, and its models from a backup."""
        from enwalk.operations import backup

        backup.restore(self, Path(folder))

    def label(self, accounts: Iterable[str] = (), *, label: str, file: FilePath | None = None) -> "LabelResult":
        """Accounts named here get a moderator's verdict. Those in a file come from a feed, which a verdict outranks."""
        from enwalk.review import verdicts

        return verdicts.give(self.store, label, accounts, file)

    def erase(self, accounts: Iterable[str]) -> "ErasureResult":
        """Remove accounts for good: from the store, the rejects, the alerts, the audit trail and every kept model."""
        from enwalk.operations import erasure

        return erasure.erase(self, accounts)

    def status(self) -> dict[str, Any]:
        def read(tx: Transaction) -> dict[str, Any]:
            stale, oldest = tx.staleness()
            age = None if oldest is None else round((tx.now() - oldest) / 1e6, 1)
            counts = {name: count for name, count in totals(tx).items() if name not in ("linked", "writes")}
            deliveries = {"undelivered_alerts": outbox.waiting(tx), "dead_letter_alerts": outbox.dead_letters(tx)}
            return {**counts, "stale_accounts": stale, "stale_seconds": age, **deliveries}

        model = self.models.catalog().current
        age = model and round(time.time() - model.time)
        found = {**self.store.read(read), "model": model and model.name, "model_age_seconds": age, "lag": None}
        if self.settings.kafka:
            from enwalk.operations import streaming

            found["lag"] = streaming.lag(self.settings, self.store)
        return found

    def export(self, table: str, out: FilePath | None = None) -> pl.DataFrame | None:
        """The accounts, follows or rejects: as a CSV file, or with no `out` as a table."""
        if out is None:
            return pl.concat(self.pages(table))
        with create_output(out) as file:
            write_csv(file, self.pages(table))
        return None

    def pages(self, table: str) -> Iterable[pl.DataFrame]:
        """The same table in parts, for one that is too large to hold."""
        from enwalk.operations.export import TABLES

        require(table in TABLES, "The table", "accounts, follows or rejects", table)
        return TABLES[table](self.store)

    def snapshot(self) -> "Snapshot":
        """The whole graph, for `walk`, `embed` and `Detector`."""
        from graphstore.snapshot import Snapshot

        self._require_accounts()
        counts, home = self.store.read(totals), self.settings.home
        advance = self.stage("Reading the graph", counts["accounts"] + counts["follows"])
        return Snapshot.read(self.store, home if os.access(home, os.W_OK) else None, advance)

    def train(
        self,
        *,
        seed: int = 0,
        threads: int | None = None,
        time: float | str | None = None,
        memory: int | str | None = None,
        fresh: bool = False,
        ray: str | None = None,
    ) -> "TrainingResult":
        """Train a model on all the labels. It is promoted if it beats chance and is not worse than the current one.

        The keywords are the options of `enwalk train`, such as time="20m" or memory="12GiB".
        """
        from enwalk.operations import detection

        given = settings.changed(self.settings, train_time=time, train_memory=memory, ray=ray)
        self._require_accounts()
        return detection.train(self, given, seed, threads, fresh)

    def score(self, accounts: Iterable[str] | None = None, *, ray: str | None = None) -> pl.DataFrame:
        """Most suspicious first; every account by default."""
        self._require_accounts()
        model = self.models.load()
        from detector import scoring
        from enwalk.operations import detection

        if accounts is not None:
            return scoring.of_store(self.store, model, self.resolve(accounts).unique())
        return detection.score_all(self, settings.changed(self.settings, ray=ray), model)

    def run(self, roles: Collection[str] | None = None, stop: Event | None = None) -> None:
        """The service, by default with every role, until `stop` is set."""
        from enwalk.service import runner

        runner.run(self, runner.ROLES if roles is None else roles, stop or Event())

    def alerts(self, *, reviewed: bool = False) -> pl.DataFrame:
        """Open alerts and the review queue, most suspicious first."""
        from enwalk.review import reports

        return reports.alerts(self.store, reviewed)

    def resend(self, *, discard: bool = False) -> int:
        """Put the alerts that were set aside back in the outbox, and return their number.

        A sink that was disabled because it answered 410 is tried again too. With `discard`, the alerts are never sent.
        """
        return outbox.resend(self.store, discard)

    def campaigns(self) -> pl.DataFrame:
        """Groups of suspects that work together, with a row for each member."""
        from enwalk.review import campaigns

        return campaigns.table(campaigns.fresh(self))

    def explain(self, account: str) -> dict[str, Any]:
        from enwalk.review import reports

        return reports.explanation(self.store, self.score([account]).row(0, named=True), self.models.current())

    def compare(self, first: str, second: str | None = None) -> "Comparison":
        """Two models on today's labels. The second is by default the current one."""
        from detector.registry import retraining
        from enwalk.alerting import suspects

        models = self.models.load(first), self.models.load(second)
        return retraining.compare(*models, self.snapshot(), suspects.judged(self.store))

    def evaluate_replay(
        self, *files: FilePath, truth: FilePath | None = None, **given: Any
    ) -> "tuple[ReplayResult, pl.DataFrame]":
        """Detection over time, and each account's record. The store is not touched.

        Keywords are those of the command, and those of `ingest` for the files.
        """
        from enwalk.operations import ingestion
        from enwalk.studies import replay

        reading = {name: given.pop(name) for name in ingestion.OPTIONS if name in given}
        plan, lists = replay.ReplayPlan(**given), self._lists()
        stream = ingestion.whole(self.settings, files, lists, **reading)
        spammers = (
            None
            if truth is None
            else ingestion.whole(self.settings, [truth], lists).labels.filter(label="spammer")["account"]
        )
        return replay.play(stream, spammers, plan, replace(self.policy(), shadow=False), self.stage)

    def resolve(self, accounts: Iterable[str]) -> pl.Series:
        """Return the stored ids of accounts as a person typed them, with an address perhaps in another case."""
        return self.store.read(partial(addresses.resolve, ids=as_ids(accounts)))

    def policy(self) -> "AlertPolicy":
        from enwalk.alerting.alerts import AlertPolicy
        from ingest.edge_lists import read_ids

        given = self.settings
        allowed = frozenset(read_ids(given.allowlist_file, "genuine") if given.allowlist_file else ())
        return AlertPolicy(given.target_precision, given.daily_budget, given.review_budget, given.shadow, allowed)

    @property
    def models(self) -> Registry:
        return Registry(self.store, self.settings.home / "models")

    def _require_accounts(self) -> None:
        if not self.store.read(totals)["accounts"]:
            raise EnwalkError("The store is empty: run enwalk ingest FILE first.")

    def _lists(self, writing: bool = False) -> "Lists":
        from enwalk.operations import lists

        return lists.in_force(self.settings, self.store) if writing else lists.configured(self.settings)

    def _settle(self) -> None:
        from enwalk.operations import erasure, lists
        from graphstore.refresher import Refresher, RefreshLimits

        lists.remark(self.store, self.stage)
        stale, _ = self.store.read(lambda tx: tx.staleness())
        with Refresher(self.store, RefreshLimits(write_edges=20_000)) as refresher:
            refresher.settle((self.stage if stale else ignore_stage)("Refreshing edges", stale))
        erasure.finish(self)
