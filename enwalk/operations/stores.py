"""Opens and prepares a store, and reports what it holds. Nothing here imports a heavy library."""

import time
from pathlib import Path
from typing import Any

from detector.registry.catalog import CatalogReader
from enwalk.alerting import alerts, outbox
from enwalk.output import protected
from enwalk.settings import Settings
from graphstore import transfer
from graphstore.records import lifecycle
from graphstore.records.collection import RecordCollection
from graphstore.records.rejects import REJECTS
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.runtime.files import create_private_folder, make_private
from graphstore.sqlite import SqliteStore
from graphstore.store import Store, Transaction


def prepare(store: Store, settings: Settings, is_copy_target: bool) -> None:
    """Apply the settings, and finish the migration of a store of format 1. An unfinished copy is closed and refused."""
    for name in protected.HOME_FOLDERS:
        make_private(settings.home / name)
    if settings.batch_events:
        store.batch_events = store.max_batch_events = settings.batch_events
    try:
        if not is_copy_target:
            transfer.check_complete(store)
            if store.writable and lifecycle.build_indexes(store):
                alerts.update_all_statuses(store)  # Format 1 stored no status either.
    except EnwalkError:
        store.close()
        raise


def require_accounts(store: Store) -> None:
    """Refuse a store that holds no account."""
    if not store.read(totals)["accounts"]:
        raise EnwalkError("The store is empty: run enwalk ingest FILE first.")


def status(store: Store, settings: Settings, lag: int | None) -> dict[str, Any]:
    """Return the figures of `enwalk status`, given the lag on Kafka."""
    model = CatalogReader(store, settings.models_folder).catalog().current

    def count(tx: Transaction, collection: RecordCollection[Any]) -> int:
        """Count a collection. A store of format 1 that cannot be written has no counters."""
        return collection.count(tx) if store.writable else len(collection.all(tx))

    def read(tx: Transaction) -> dict[str, Any]:
        stale, oldest = tx.staleness()
        return {
            **{name: total for name, total in totals(tx).items() if name not in ("linked", "writes")},
            "rejected": count(tx, REJECTS),
            "stale_accounts": stale,
            "stale_seconds": None if oldest is None else round((tx.now() - oldest) / 1e6, 1),
            "undelivered_alerts": count(tx, outbox.OUTBOX),
            "dead_letter_alerts": count(tx, outbox.DEAD_LETTERS),
            "model": model and model.name,
            "model_age_seconds": model and round(time.time() - model.time),
            "lag": lag,
        }

    return store.read(read)


def is_neo4j(address: str) -> bool:
    """Return whether a store's address is that of a Neo4j server."""
    return address.lower().startswith(("neo4j", "bolt")) and "://" in address


def open_sqlite(home: Path, address: str) -> SqliteStore:
    """Open the home's own store if the address is "sqlite", and otherwise the file that it names."""
    if address.lower() != "sqlite":
        if not address.endswith(".db"):
            raise UsageError(
                'A store must be "sqlite", an address such as neo4j://host:7687, or a file that ends in .db.'
            )
        return SqliteStore(Path(address))
    try:
        create_private_folder(home)
    except OSError as error:
        raise EnwalkError(f"The home folder {home} cannot be made: {error.strerror}.") from error
    return SqliteStore(home / "enwalk.db")
