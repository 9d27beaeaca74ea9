"""Scores accounts and searches for campaigns with the model in use. It imports nothing that only training needs."""

from collections.abc import Iterable

import polars as pl

from detector import scoring
from detector.campaigns import grouping
from detector.registry.versions import Registry
from enwalk.operations.project import read_snapshot
from enwalk.operations.stores import require_accounts
from enwalk.review import campaigns
from enwalk.review.accounts import resolve
from enwalk.settings import Settings
from graphstore.records.totals import totals
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.runtime.threads import cpu_count
from graphstore.runtime.workers import open_workers
from graphstore.store import Store


def score(store: Store, settings: Settings, accounts: Iterable[str] | None, progress: OnStage) -> pl.DataFrame:
    """Score these accounts, or all of them, with the model in use."""
    require_accounts(store)
    model = Registry(store, settings.models_folder).load()
    if accounts is not None:
        return scoring.score_accounts(store, model, resolve(store, accounts).unique())
    with open_workers(settings.ray, cpu_count()) as workers:
        snapshot = read_snapshot(store, settings, progress)
        progress("Scoring", 0)
        return scoring.score_snapshot(store, model, snapshot, workers)


def search_campaigns(store: Store, settings: Settings, progress: OnStage = ignore_stage) -> list[campaigns.Campaign]:
    """Find the campaigns in the whole graph, store them in place of the last search's, and list them."""
    registry = Registry(store, settings.models_folder)
    name, writes = registry.current(), store.read(totals)["writes"]
    groups = grouping.find_campaigns(read_snapshot(store, settings, progress), registry.load(name))
    store.write(lambda tx: campaigns.save(tx, groups, name or "", writes))
    return store.read(campaigns.list_all)
