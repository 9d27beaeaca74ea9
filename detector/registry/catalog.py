"""Reads which versions of the model exist, and which of them is in use.

Each version is a folder that all roles share, and the store holds the catalog that names them. Quick commands import
this module, so it must import no library that only scoring or training needs.
"""

import logging
import os
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec

from detector.registry.packed import DamagedModel, Manifest, UnusableModel, read_manifest, read_packed
from graphstore.records.collection import RecordCollection, Singleton
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store

VERSION_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}(\..+)?")

log = logging.getLogger("enwalk")


class Version(msgspec.Struct):
    """A version is one saved model, as the catalog lists it."""

    name: str
    time: float
    auprc: float | None
    verified: bool
    objection: str | None
    """This says why the version was not promoted when it was trained."""
    spammers: int | None = None
    genuine: int | None = None
    """These two count the labels that it learned from."""


class Catalog(msgspec.Struct):
    """The catalog lists the versions. It is one record, so that a switch between versions is atomic."""

    versions: list[Version] = []
    promoted: list[str] = []
    """The names are in the order of their promotion, so the last is in use."""

    @property
    def names(self) -> list[str]:
        """Return the names of all versions, oldest first."""
        return [version.name for version in self.versions]

    @property
    def current(self) -> Version | None:
        """Return the version that is in use, if there is one."""
        return next((version for version in self.versions if [version.name] == self.promoted[-1:]), None)

    def find(self, name: str) -> str | None:
        """Return the name that a version has now, given any name that it has had, or None if it is not listed."""
        return next((listed for listed in self.names if base_name(listed) == base_name(name)), None)

    def resolve(self, name: str) -> str:
        """Return what `find` does, but raise an error for a version that is not listed."""
        if listed := self.find(name):
            return listed
        raise EnwalkError(f'There is no model "{name}": enwalk models lists them.')

    def without(self, names: set[str]) -> "Catalog":
        """Return the catalog without these versions."""
        versions = [version for version in self.versions if version.name not in names]
        return Catalog(versions, [name for name in self.promoted if name not in names])


CATALOG = Singleton(RecordCollection("model", Catalog, accounts=None), "shelf")


class CatalogReader:
    """Reads the catalog of a store, and passes over the versions whose files in `folder` are damaged."""

    _read_files: Callable[[Path, Manifest], object] = staticmethod(read_packed)
    """A model that has no checksums is checked by reading it with this."""

    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._folder = folder

    def stored_catalog(self) -> Catalog:
        """Return the catalog as the store has it, whatever state the models' files are in."""
        return self._store.read(CATALOG.get) or Catalog()

    def catalog(self) -> Catalog:
        """Return the catalog, in which a damaged version gives way to the one that was promoted before it."""
        catalog, damaged = self._inspect()
        for version in catalog.versions:
            if version.name in damaged:
                version.objection = f"its files cannot be used ({damaged[version.name]})"
        return Catalog(catalog.versions, [name for name in catalog.promoted if name not in damaged])

    def current(self) -> str | None:
        """Return the name of the version that is in use, if there is one."""
        return next(reversed(self.catalog().promoted), None)

    def _inspect(self) -> tuple[Catalog, dict[str, str]]:
        """Return the stored catalog, and what is wrong with each version that was promoted after the last sound one."""
        while True:
            catalog, damaged = self.stored_catalog(), {}
            # With no folder of models, this is a machine that only shares the store, and it cannot judge them.
            for name in reversed(catalog.promoted) if self._folder.is_dir() else ():
                cause = _find_damage(self._read_files, self._folder / name, _signature(self._folder / name))
                if cause is None:
                    break
                damaged[name] = cause
            if not damaged or self.stored_catalog() == catalog:  # Or else an erasure has moved the files meanwhile.
                for name, cause in damaged.items():
                    _warn_once(f"The model {name} is passed over ({cause}): run enwalk train.")
                return catalog, damaged


def base_name(name: str) -> str:
    """Return the name that a version had before any erasure."""
    return name.partition(".")[0]


def _signature(folder: Path) -> int:
    """Return a number that changes when any file in the folder does."""
    try:
        with os.scandir(folder) as entries:
            return hash(frozenset((each.name, each.stat().st_size, each.stat().st_ctime_ns) for each in entries))
    except OSError:
        return 0


@lru_cache(64)
def _find_damage(read_files: Callable[[Path, Manifest], object], folder: Path, _signature: int) -> str | None:
    """Return what is wrong with a model, or None. It is checked once for each state of its files."""
    try:
        if (manifest := read_manifest(folder)).checksums is None:
            read_files(folder, manifest)
    except DamagedModel as damage:
        return damage.cause
    except UnusableModel:
        pass  # A model of a newer format is not damaged, and says so when it is loaded.
    return None


@lru_cache(64)
def _warn_once(message: str) -> None:
    log.warning("%s", message)
