"""Keeps a store in one SQLite file. This is the embedded back end."""

from graphstore.sqlite.store import SqliteStore

__all__ = ["SqliteStore"]
