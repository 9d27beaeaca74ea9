"""enwalk finds the spammers in a social network. This module is its whole public interface.

It holds no logic: each method passes the store and the settings on to an operation. That operation is imported when it
is first called, so that no command waits for a library that it does not use.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from threading import Event
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

from enwalk import shadowing

shadowing.check()  # The imports below would be the first to meet a file that is in the way.

from graphstore.runtime.errors import EnwalkError as EnwalkError
from graphstore.runtime.keywords import checked_keywords
from graphstore.runtime.progress import OnStage, ignore_stage

if TYPE_CHECKING:
    import polars as pl

    from detector.estimator import Detector as Detector
    from detector.evaluation.node_classes import ClassifierStudy as ClassifierStudy
    from detector.evaluation.spam import SpamStudy as SpamStudy
    from detector.evaluation.tuning import TuningResult as TuningResult
    from detector.model import TrainingReport as TrainingReport
    from detector.registry.retraining import TrainingResult as TrainingResult
    from detector.registry.versions import Registry
    from enwalk.operations.embeddings import Walks as Walks, embed as embed, walk as walk, walk_arrays as walk_arrays
    from enwalk.operations.erasure import ErasureResult as ErasureResult
    from enwalk.operations.simulation import simulate as simulate
    from enwalk.output.files import FilePath
    from enwalk.review.verdicts import LabelResult as LabelResult
    from enwalk.settings import Settings
    from enwalk.studies.classifiers import evaluate_classifiers as evaluate_classifiers
    from enwalk.studies.replay import ReplayResult as ReplayResult
    from enwalk.studies.simulation import DemoResult as DemoResult, demo as demo
    from enwalk.studies.spam import evaluate_spam as evaluate_spam
    from enwalk.studies.tuning import tune as tune
    from graphstore.snapshot import Snapshot as Snapshot
    from graphstore.store import Store
    from ingest.loader import IngestSummary as IngestSummary
    from walker.embedding import Embedding as Embedding

_EXPORTS = {
    "detector.estimator": ["Detector"],
    "detector.evaluation.node_classes": ["ClassifierStudy"],
    "detector.evaluation.spam": ["SpamStudy"],
    "detector.evaluation.tuning": ["TuningResult"],
    "detector.model": ["TrainingReport"],
    "detector.registry.retraining": ["TrainingResult"],
    "enwalk.operations.embeddings": ["Walks", "embed", "walk", "walk_arrays"],
    "enwalk.operations.erasure": ["ErasureResult"],
    "enwalk.operations.simulation": ["simulate"],
    "enwalk.review.verdicts": ["LabelResult"],
    "enwalk.studies.classifiers": ["evaluate_classifiers"],
    "enwalk.studies.replay": ["ReplayResult"],
    "enwalk.studies.simulation": ["DemoResult", "demo"],
    "enwalk.studies.spam": ["evaluate_spam"],
    "enwalk.studies.tuning": ["tune"],
    "graphstore.snapshot": ["Snapshot"],
    "ingest.loader": ["IngestSummary"],
    "walker.embedding": ["Embedding"],
}
__all__ = ["Enwalk", "EnwalkError"]
__all__ += [name for names in _EXPORTS.values() for name in names]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'enwalk' has no attribute {name!r}")


class Enwalk:
    """Works on a home folder, with its store and its models. Each method does what the command of the same name does.

    Args:
        home: The folder. By default it is ENWALK_HOME, or else ./enwalk-data.
        progress: Is told the name and the size of each stage of long work, and returns a function to count it with.
        **settings: Any of the settings in docs/reference.md. They outrank the environment and enwalk.toml.

    Example:
        >>> with enwalk.Enwalk("enwalk-data", target_precision=0.95) as project:
        ...     project.ingest("events.jsonl")
        ...     project.train()
        ...     print(project.score().head())
    """

    def __init__(self, home: FilePath | Settings | None = None, *, progress: OnStage = ignore_stage, **settings: Any):
        from enwalk.settings import Settings, load

        self.settings = home if isinstance(home, Settings) else load(home=home, **settings)
        self.progress = progress

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the store. The next call opens it again."""
        if "store" in vars(self):
            vars(self).pop("store").close()

    @cached_property
    def store(self) -> Store:
        """The store, which is opened when it is first used."""
        return _open_store(self.settings)

    @property
    def models(self) -> Registry:
        """The versions of the model."""
        from detector.registry.versions import Registry

        return Registry(self.store, self.settings.models_folder)

    @checked_keywords
    def ingest(
        self,
        *files: FilePath,
        dry_run: bool = False,
        format: str | None = None,
        columns: Mapping[str, str | int] | str | None = None,
        values: Mapping[str, str] | str | None = None,
        dates: str | None = None,
        edges: str | None = None,
        followers_of: str | None = None,
        followed_by: str | None = None,
        owner: str | None = None,
        spam_labels: Collection[str] | None = None,
        unquoted: bool = False,
        profiles_only: bool = False,
        only_with_tweets: bool = False,
    ) -> IngestSummary:
        """Store the events of some files, and leave nothing stale. Doing it again, whole or in part, changes nothing.

        Args:
            *files: Files, folders, archives or patterns.
            dry_run: Only check the files, and store nothing.
            format: The name of a format in docs/formats.md. By default it is told from the content.
            columns: For each of enwalk's fields, your column or JSON path, such as {"account": "user_id"}.
            values: Your own words for labels and types, such as {"1": "spammer", "0": "genuine"}.
            dates: The order in a date such as 01/02/2024: "day-first", "month-first" or "year-first".
            edges: The order in bare pairs of numbers: "follower,followed" or "followed,follower".
            followers_of: The account that the accounts in a list follow.
            followed_by: The account that follows the accounts in a list.
            owner: Whose Twitter archive it is, if account.js is missing.
            spam_labels: The platform's labels and takedowns that mean spammer.
            unquoted: Quotation marks in a table are text, and enclose no cell.
            profiles_only: A list of accounts states no follows.
            only_with_tweets: Of bare pairs, keep only those between accounts that have tweets.

        Returns:
            The numbers of events that were stored and rejected, and what was understood of each file.

        Example:
            >>> project.ingest("bans.csv", columns={"account": "user", "label": "banned"}, values={"yes": "spammer"})
        """
        from enwalk.operations import ingestion

        inputs = ingestion.recognise(lambda: self.store, self.settings, files, locals())
        summary = ingestion.ingest(None if dry_run else self.store, self.settings, inputs, self.progress)
        if not dry_run:
            self._finish_erasures()
            ingestion.require_stored(summary)
        return summary

    @checked_keywords
    def publish(
        self,
        *files: FilePath,
        format: str | None = None,
        columns: Mapping[str, str | int] | str | None = None,
        values: Mapping[str, str] | str | None = None,
        dates: str | None = None,
        edges: str | None = None,
        followers_of: str | None = None,
        followed_by: str | None = None,
        owner: str | None = None,
        spam_labels: Collection[str] | None = None,
        unquoted: bool = False,
        profiles_only: bool = False,
        only_with_tweets: bool = False,
    ) -> int:
        """Send the events of some files to Kafka, and return their number. Sending them again does no harm.

        The parameters are those of `ingest`.

        Example:
            >>> enwalk.Enwalk(kafka="localhost:9092").publish("events.jsonl")
        """
        from enwalk.operations import ingestion, streaming
        from enwalk.settings.kafka import brokers

        brokers(self.settings)  # A missing setting is reported before any file is read.
        inputs = ingestion.recognise(lambda: self.store, self.settings, files, locals())
        return streaming.publish(self.settings, inputs, self.progress)

    @checked_keywords
    def consume(
        self, *, until_idle: bool = False, accept_gap: bool = False, dry_run: bool = False, stop: Event | None = None
    ) -> IngestSummary:
        """Store events from Kafka, and keep the edges' dynamics current.

        Args:
            until_idle: Return once there is no lag and nothing is stale.
            accept_gap: Go on although Kafka has lost unread events.
            dry_run: Check the waiting messages, and change nothing.
            stop: Return when this is set.

        Example:
            >>> print(project.consume(until_idle=True).stored)
        """
        from enwalk.operations.streaming import consume
        from graphstore.runtime.retry import retry_unavailable

        stop = stop or Event()
        summary = consume(lambda: self.store, self.settings, stop, self.progress, until_idle, accept_gap, dry_run)
        if not dry_run and not stop.is_set():
            retry_unavailable(self._finish_erasures, stop)
        return summary

    @checked_keywords
    def listen(self, platform: str, *, to: str = "store", stop: Event | None = None) -> IngestSummary:
        """Follow a platform's live stream, from where it was left.

        Args:
            platform: "jetstream" or "mastodon".
            to: Where the events go: "store" or "kafka".
            stop: Return when this is set.

        Example:
            >>> enwalk.Enwalk(jetstream_url="wss://jetstream.example/subscribe").listen("jetstream")
        """
        from enwalk.operations.listening import listen
        from graphstore.runtime.retry import retry_unavailable

        stop = stop or Event()
        return listen(retry_unavailable(lambda: self.store, stop), self.settings, platform, to, stop)

    @checked_keywords
    def replay(self, *, discard: bool = False) -> IngestSummary:
        """Read the rejected events again, and store those that are now sound.

        Args:
            discard: Delete those that are still wrong.

        Example:
            >>> print(project.replay().rejected)
        """
        from enwalk.operations.ingestion import replay_rejects

        summary = replay_rejects(self.store, self.settings, discard, self.progress)
        self._finish_erasures()
        return summary

    @checked_keywords
    def label(self, accounts: Iterable[str] = (), *, label: str, file: FilePath | None = None) -> LabelResult:
        """Label some accounts.

        Args:
            accounts: Ids that get a moderator's verdict.
            label: "spammer", "genuine", or "unknown" to withdraw a label.
            file: A list of ids, such as a ban list. Any verdict outranks their labels.

        Example:
            >>> project.label(["ann", "bob"], label="spammer")
        """
        from enwalk.review.verdicts import label_accounts

        return label_accounts(self.store, label, accounts, file)

    @checked_keywords
    def erase(self, accounts: Iterable[str]) -> ErasureResult:
        """Remove accounts for good: from the store, the rejects, the alerts, the audit trail and every kept model.

        Args:
            accounts: Their ids. Later events that name them are dropped.

        Example:
            >>> project.erase(["ann"])
        """
        from enwalk.operations.erasure import erase

        return erase(self.store, self.settings, accounts)

    def status(self) -> dict[str, Any]:
        """Return what the store holds, under the names that `enwalk status` shows.

        Example:
            >>> print(project.status()["accounts"])
        """
        from enwalk.operations.stores import status

        if not self.settings.kafka:
            return status(self.store, self.settings, lag=None)
        from enwalk.settings.kafka import lag

        return status(self.store, self.settings, lag(self.store, self.settings))

    @checked_keywords
    def export(self, table: str, out: FilePath | None = None) -> pl.DataFrame | None:
        """Write a table of the store as CSV, or return it.

        Args:
            table: "accounts", "follows" or "rejects".
            out: The file to write. Without one, the table is returned.

        Example:
            >>> accounts = project.export("accounts")
        """
        from enwalk.operations.export import export

        return export(self.store, table, out)

    @checked_keywords
    def copy(self, to: FilePath) -> None:
        """Copy the whole store into an empty one.

        Args:
            to: "sqlite" for this home's file, a Neo4j address, or a file that ends in .db.

        Example:
            >>> project.copy("neo4j://localhost:7687")
        """
        from enwalk.operations.stores import require_accounts
        from graphstore import transfer

        require_accounts(self.store)
        with _open_store(self.settings, copy_target=str(to)) as target:
            transfer.copy(self.store, target, self.progress)

    @checked_keywords
    def backup(self, folder: FilePath) -> None:
        """Save the store, the models and enwalk.toml.

        Args:
            folder: A new folder, which becomes a home itself.

        Example:
            >>> project.backup("backups/monday")
        """
        from enwalk.operations.backup import back_up

        back_up(self.store, self.settings.home, Path(folder), self.progress)

    @checked_keywords
    def restore(self, folder: FilePath) -> None:
        """Fill this home's store, which must be empty, and its models from a backup.

        Args:
            folder: A folder that `backup` made.

        Example:
            >>> enwalk.Enwalk("new-home").restore("backups/monday")
        """
        from enwalk.operations.backup import restore

        open_target = partial(_open_store, self.settings, copy_target=self.settings.store)
        restore(open_target, self.settings.home, Path(folder), self.progress)

    def snapshot(self) -> Snapshot:
        """Read the whole graph, for `walk`, `embed` and `Detector`.

        Example:
            >>> detector = enwalk.Detector(project.snapshot())
        """
        from enwalk.operations.project import read_snapshot

        return read_snapshot(self.store, self.settings, self.progress)

    @checked_keywords
    def train(
        self,
        *,
        seed: int = 0,
        threads: int | None = None,
        time: float | str | None = None,
        memory: int | str | None = None,
        fresh: bool = False,
        ray: str | None = None,
    ) -> TrainingResult:
        """Train a model on all the labels. It is put in use if it beats chance and is no worse than the current one.

        Args:
            seed: Fixes what is drawn at random.
            threads: The number of threads. By default there is one for each core.
            time: A limit for the whole training, in seconds or as a text such as "20m".
            memory: A limit in bytes, or as a text such as "12GiB". By default it is the machine's.
            fresh: Embed every account anew, not only those that have changed.
            ray: The address of a Ray cluster to spread the work over.

        Returns:
            The new version, a report of how good it is, and its threshold.

        Example:
            >>> print(project.train(time="20m").report.auprc)
        """
        began = monotonic()  # The limit includes the imports.
        from enwalk.operations.training import train
        from enwalk.settings import overridden

        settings = overridden(self.settings, train_time=time, train_memory=memory, ray=ray)
        return train(self.store, settings, self.progress, seed, threads, fresh, began)

    @checked_keywords
    def score(self, accounts: Iterable[str] | None = None, *, ray: str | None = None) -> pl.DataFrame:
        """Return a table of scores with their reasons, most suspicious first.

        Args:
            accounts: The ids to score. By default all accounts are.
            ray: The address of a Ray cluster to spread the work over.

        Example:
            >>> print(project.score(["ann"])["score"][0])
        """
        from enwalk.operations.scoring import score
        from enwalk.settings import overridden

        return score(self.store, overridden(self.settings, ray=ray), accounts, self.progress)

    @checked_keywords
    def explain(self, account: str) -> dict[str, Any]:
        """Score one account now, and return that score with its reasons and the account's counts.

        Args:
            account: Its id.

        Example:
            >>> print(project.explain("ann")["reasons"])
        """
        from enwalk.review.reports import explanation

        return explanation(self.store, self.score([account]).row(0, named=True), self.models.current())

    @checked_keywords
    def alerts(self, *, reviewed: bool = False) -> pl.DataFrame:
        """Return the open alerts and the review queue, most suspicious first.

        Args:
            reviewed: Also return the alerts that have been reviewed.

        Example:
            >>> print(project.alerts().filter(status="open"))
        """
        from enwalk.review.reports import alert_table

        return alert_table(self.store, reviewed)

    @checked_keywords
    def resend(self, *, discard: bool = False) -> int:
        """Put the alerts that were set aside back in the outbox, and return their number.

        A sink that was disabled because it answered 410 is tried again too.

        Args:
            discard: Give up on sending them instead.

        Example:
            >>> project.resend()
        """
        from enwalk.alerting.outbox import resend

        return resend(self.store, discard)

    def campaigns(self) -> pl.DataFrame:
        """Find the groups of suspects that work together, and return a table with a row for each member.

        Example:
            >>> print(project.campaigns().group_by("campaign").len())
        """
        from enwalk.operations.scoring import search_campaigns
        from enwalk.review.campaigns import table

        return table(search_campaigns(self.store, self.settings, self.progress))

    @checked_keywords
    def run(self, roles: Collection[str] | None = None, stop: Event | None = None) -> None:
        """Run the service.

        Args:
            roles: Any of "consumer", "walker", "detector" and "web". By default all of them run.
            stop: Return when this is set.

        Example:
            >>> project.run(["detector", "web"])
        """
        from enwalk.service.runner import ROLES, run

        run(partial(_open_store, self.settings), self.settings, ROLES if roles is None else roles, stop or Event())

    @checked_keywords
    def evaluate_replay(
        self,
        *files: FilePath,
        truth: FilePath | None = None,
        step_hours: float = 24,
        retrain_days: float = 14,
        label_delay_days: float = 0,
        warm_up_days: float = 0,
        format: str | None = None,
        columns: Mapping[str, str | int] | str | None = None,
        values: Mapping[str, str] | str | None = None,
        dates: str | None = None,
        edges: str | None = None,
        followers_of: str | None = None,
        followed_by: str | None = None,
        owner: str | None = None,
        spam_labels: Collection[str] | None = None,
        unquoted: bool = False,
        profiles_only: bool = False,
        only_with_tweets: bool = False,
    ) -> tuple[ReplayResult, pl.DataFrame]:
        """Play a labelled stream in time order through the service, in a scratch store.

        Args:
            *files: The stream, with times and labels. It is held in memory.
            truth: A table of account,label. By default the stream's last labels are the truth.
            step_hours: How much of the stream is stored and scored at a time.
            retrain_days: The time between trainings.
            label_delay_days: Make every label arrive this much later.
            warm_up_days: Store this much as history, before anything is judged.

        The other parameters are those of `ingest`.

        Returns:
            How well and how soon spammers were caught, and a table with each account's record.

        Example:
            >>> result, _ = project.evaluate_replay("events.jsonl", warm_up_days=30)
        """
        from enwalk.operations.ingestion import read_all
        from enwalk.studies.replay import ReplayPlan, play

        plan = ReplayPlan(step_hours, retrain_days, label_delay_days, warm_up_days)
        stream = read_all(self.settings, files, locals())
        true_labels = None if truth is None else read_all(self.settings, [truth], {}).labels
        return play(stream, true_labels, plan, self.settings, self.progress)

    def _finish_erasures(self) -> None:
        """Finish the erasures that came as events."""
        from enwalk.operations.ingestion import has_unfinished_erasure

        if self.store.read(has_unfinished_erasure):
            from enwalk.operations.erasure import finish

            finish(self.store, self.settings)


def _open_store(settings: Settings, copy_target: str | None = None) -> Store:
    """Open the store that the settings name, or else the target of a copy, which may be an unfinished one."""
    from enwalk.operations import stores
    from enwalk.output import protected

    address = settings.store if copy_target is None else copy_target
    is_neo4j = stores.is_neo4j(address)
    protected.add(settings.home, settings, None if is_neo4j or address.lower() == "sqlite" else Path(address))
    store: Store
    if is_neo4j:
        from graphstore.neo4j import Neo4jServer, Neo4jStore

        password = settings.neo4j_password.get_secret_value() if settings.neo4j_password else None
        server = Neo4jServer(address, settings.neo4j_user, password, settings.neo4j_database, settings.neo4j_ca_file)
        store = Neo4jStore(server)
    else:
        store = stores.open_sqlite(settings.home, address)
    stores.prepare(store, settings, is_copy_target=copy_target is not None)
    return store
