"""This package is the embedded back end, which keeps a store in one SQLite file."""

from graphstore.sqlite.store import SqliteStore

__all__ = ["SqliteStore"]
