"""Tells from a store's address which back end it names, and opens a SQLite one."""

from pathlib import Path

from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.runtime.files import create_private_folder
from graphstore.sqlite import SqliteStore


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
