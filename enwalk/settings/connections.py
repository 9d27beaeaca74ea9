"""From settings to a store and to Kafka's brokers."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import SecretStr

from enwalk.output import protected
from enwalk.settings import Settings
from graphstore.records import lifecycle
from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.runtime.permissions import create_private_folder, make_private
from graphstore.sqlite import SqliteStore
from graphstore.store import Store

if TYPE_CHECKING:
    from ingest.kafka.admin import Brokers


def open_store(settings: Settings, where: str) -> Store:
    protected.add(settings, None if is_neo4j(where) or where.lower() == "sqlite" else Path(where))
    for name in protected.HOME_FOLDERS:
        make_private(settings.home / name)
    store = _neo4j(settings, where) if is_neo4j(where) else _sqlite(settings.home, where)
    if settings.batch_events:
        store.batch_events = store.most_events = settings.batch_events
    lifecycle.build_indexes(store)
    return store


def is_neo4j(where: str) -> bool:
    return where.lower().startswith(("neo4j", "bolt")) and "://" in where


def brokers(settings: Settings) -> "Brokers":
    from ingest.kafka.admin import Brokers

    if not settings.kafka:
        raise UsageError("No brokers are named: set ENWALK_KAFKA=host:9092.")
    security = {
        name.removeprefix("kafka_"): value.get_secret_value() if isinstance(value, SecretStr) else str(value)
        for name, value in settings
        if name.startswith(("kafka_security", "kafka_sasl", "kafka_ssl")) and value is not None
    }
    if security and "security_protocol" not in security:
        raise UsageError("Kafka's TLS and SASL settings have no effect until ENWALK_KAFKA_SECURITY_PROTOCOL is set.")
    return Brokers(settings.kafka, security)


def _neo4j(settings: Settings, url: str) -> Store:
    from graphstore.neo4j import Neo4jServer, Neo4jStore

    password = settings.neo4j_password.get_secret_value() if settings.neo4j_password else None
    return Neo4jStore(Neo4jServer(url, settings.neo4j_user, password, settings.neo4j_database, settings.neo4j_ca_file))


def _sqlite(home: Path, where: str) -> Store:
    if where.lower() != "sqlite":
        if not where.endswith(".db"):
            raise UsageError(
                'A store must be "sqlite", an address such as neo4j://host:7687, or a file that ends in .db.'
            )
        return SqliteStore(Path(where))
    try:
        create_private_folder(home)
    except OSError as error:
        raise EnwalkError(f"The home folder {home} cannot be made: {error.strerror}.") from error
    return SqliteStore(home / "enwalk.db")
