"""The versions of the model. Each is a folder that all roles share; the store says which exist and which is in use."""

import logging
import os
import re
import secrets
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from detector.registry.checksums import MANIFEST, DamagedModel, UnusableModel, verify_checksums
from graphstore.records import tombstones as erased_accounts
from graphstore.records.collection import RecordCollection, Singleton
from graphstore.runtime.drafts import delete, draft_folder, is_abandoned
from graphstore.runtime.errors import EnwalkError
from graphstore.store import Store, Transaction

if TYPE_CHECKING:
    from detector.model import Model
    from detector.training.checkpoints import Checkpoints

KEPT = 5
"""The newest versions are kept, and so are the current one and the one before it."""

VERSION_NAME = re.compile(r"\d{8}-\d{6}-[0-9a-f]{4}(\..+)?")

log = logging.getLogger("enwalk")

_ABANDONED_SECONDS = 3_600


class Version(msgspec.Struct):
    name: str
    time: float
    auprc: float | None
    verified: bool
    objection: str | None
    """Why it was not promoted when it was trained."""
    spammers: int | None = None
    genuine: int | None = None
    """The labels that it learned from."""


class Catalog(msgspec.Struct):
    """One record, so that a switch is atomic."""

    versions: list[Version] = []
    promoted: list[str] = []
    """In order; the last is in use."""

    @property
    def current(self) -> Version | None:
        return next((version for version in self.versions if [version.name] == self.promoted[-1:]), None)

    def named(self, name: str) -> str:
        """A version's name now, given any that it has had."""
        for version in self.versions:
            if base_name(version.name) == base_name(name):
                return version.name
        raise EnwalkError(f'There is no model "{name}": enwalk models lists them.')

    def without(self, names: set[str]) -> "Catalog":
        versions = [version for version in self.versions if version.name not in names]
        return Catalog(versions, [name for name in self.promoted if name not in names])


_CATALOG = Singleton(RecordCollection("model", Catalog, accounts=None), "shelf")


class Registry:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._folder = folder

    def stored_catalog(self) -> Catalog:
        """Return the shelf as the store has it, whatever state the models' files are in."""
        return self._store.read(_CATALOG.get) or Catalog()

    def catalog(self) -> Catalog:
        """Return the versions. A damaged one is not in use, and the one that was promoted before it takes its place."""
        catalog, damaged = self._inspected()
        versions = [
            replace(each, objection=f"its files cannot be used ({damaged[each.name].cause})")
            if each.name in damaged
            else each
            for each in catalog.versions
        ]
        return Catalog(versions, [name for name in catalog.promoted if name not in damaged])

    def current(self) -> str | None:
        return next(reversed(self.catalog().promoted), None)

    def add(self, model: "Model", objection: str | None) -> Version:
        """The files are whole before the store names them, so a crash leaves the model before in use."""
        from detector.registry import files, redaction

        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        report, erased = model.report, self._tombstones()
        version = Version(name, time.time(), report.auprc, report.verified, objection, report.spammers, report.genuine)
        replaced = set() if objection else set(self._inspected()[1])

        def shelve(tx: Transaction) -> set[str]:
            catalog = _locked(tx).without({*replaced, name})
            every = [*catalog.versions, version]
            promoted = catalog.promoted + ([] if objection else [name])
            kept = {*(old.name for old in every[-KEPT:]), *promoted[-2:]}
            pruned = {old.name for old in every} - kept
            _CATALOG.put(tx, Catalog(every, promoted).without(pruned))
            return pruned

        with draft_folder(self._folder / name):
            try:
                files.write(redaction.without(model, erased), self._folder / name)
            except BaseException:
                shutil.rmtree(self._folder / name, ignore_errors=True)
                raise
            pruned = self._store.write(shelve)
        for old in pruned | replaced | self._abandoned():
            shutil.rmtree(self._folder / old, ignore_errors=True)
        # An erasure that ran while the files were written could not see this version.
        self.forget(self._tombstones() - erased)
        return version

    def forget(self, tombstones: set[str]) -> None:
        """Take erased accounts out of every kept version, and out of whatever else is in the models' folder.

        A version that held any is saved again with .1, .2, … after its name, so that every process loads it afresh.
        One that cannot be read may hold any account, so it is deleted.
        """
        if not tombstones:
            return
        self.checkpoints().forget(tombstones)
        for version in self.stored_catalog().versions:
            while not self._revise(version.name, tombstones):
                pass
        for path in sorted(self._folder.glob("*/")):
            # Its writer holds the lock until the store names it, so the lock must be looked at first.
            if is_abandoned(path):
                self._clean_unlisted(path, tombstones)

    def promote(self, name: str) -> None:
        self.load(name, thorough=True)

        def switch(tx: Transaction) -> None:
            catalog = _locked(tx)
            chosen = catalog.named(name)
            _CATALOG.put(tx, Catalog(catalog.versions, [old for old in catalog.promoted if old != chosen] + [chosen]))

        self._store.write(switch)

    def roll_back(self) -> str:
        """Returns the name of the version that is in use again."""
        promoted = self.stored_catalog().promoted
        if len(promoted) < 2:
            raise EnwalkError("There is no earlier model to roll back to.")
        self.load(promoted[-2], thorough=True)

        def switch(tx: Transaction) -> None:
            catalog = _locked(tx)
            _CATALOG.put(
                tx, Catalog(catalog.versions, [old for old in catalog.promoted if old != catalog.named(promoted[-1])])
            )

        self._store.write(switch)
        return promoted[-2]

    def load(self, name: str | None = None, thorough: bool = False) -> "Model":
        """By default the current one. If it is to be `thorough`, every byte of its files is checked."""
        from detector.registry import files

        # If every promoted model is damaged, reading the last one says what is wrong with it.
        if (name := name or self.current() or next(reversed(self.stored_catalog().promoted), None)) is None:
            raise EnwalkError("There is no model yet: run enwalk train first.")
        name = self.stored_catalog().named(name)
        try:
            return files.read(self._folder / name, thorough)
        except EnwalkError:
            if self.stored_catalog().named(name) == name:
                raise
            return self.load(name, thorough)  # an erasure replaced it meanwhile

    def unlist(self, name: str) -> None:
        """Take a version off the shelf. If it was in use, the one that was promoted before it is."""
        self._store.write(lambda tx: _CATALOG.put(tx, _locked(tx).without({name})))

    def checkpoints(self) -> "Checkpoints":
        from detector.training.checkpoints import Checkpoints

        return Checkpoints(self._folder.with_name("checkpoints"), self._tombstones)

    def _tombstones(self) -> set[str]:
        return erased_accounts.read_all(self._store)

    def _inspected(self) -> tuple[Catalog, dict[str, DamagedModel]]:
        """Return the stored shelf, and the damaged versions that were promoted after the last sound one."""
        while True:
            catalog, damaged = self.stored_catalog(), {}
            # With no folder of models, this is a machine that only shares the store, and it cannot judge them.
            for name in reversed(catalog.promoted) if self._folder.is_dir() else ():
                if not (damage := _damage(self._folder / name, _signature(self._folder / name))):
                    break
                damaged[name] = damage
            if not damaged or self.stored_catalog() == catalog:  # Or else an erasure has moved the files meanwhile.
                for damage in damaged.values():
                    _warn_once(f"The model {damage.folder.name} is passed over ({damage.cause}): run enwalk train.")
                return catalog, damaged

    def _revise(self, name: str, tombstones: set[str]) -> bool:
        """False if another process has changed this version meanwhile."""
        from detector.registry import files, redaction

        stem = base_name(name)
        old = next((each.name for each in self.stored_catalog().versions if base_name(each.name) == stem), None)
        if old is None or not any(self._folder.glob(f"{stem}*")):
            return True
        try:
            model = files.read(self._folder / old, thorough=True)
        except UnusableModel as error:
            if self._is_listed(old):
                log.warning("The model %s is deleted, since an erasure cannot check it. %s", old, error)
                self.unlist(old)
                delete(self._folder / old)
            return False
        if (revised := redaction.without(model, tombstones)) is model:
            return True
        new = f"{stem}.{int(old.partition('.')[2] or 0) + 1}"
        draft = self._folder / f"{new}.{secrets.token_hex(4)}"

        def switch(tx: Transaction) -> bool:
            catalog = _locked(tx)
            if old not in (each.name for each in catalog.versions):
                return False
            if draft.exists() or not (self._folder / new).exists():  # Or else this transaction is being run again.
                shutil.rmtree(self._folder / new, ignore_errors=True)
                draft.rename(self._folder / new)
            versions = [replace(each, name=new) if each.name == old else each for each in catalog.versions]
            _CATALOG.put(tx, Catalog(versions, [new if each == old else each for each in catalog.promoted]))
            return True

        try:
            with draft_folder(draft):
                files.write(revised, draft)
                if not self._store.write(switch):
                    return False
        except FileNotFoundError:
            return False  # A process that could not see the lock took this draft for one that a crash left.
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        delete(self._folder / old)
        return True

    def _is_listed(self, name: str) -> bool:
        return any(each.name == name for each in self.stored_catalog().versions)

    def _clean_unlisted(self, path: Path, tombstones: set[str]) -> None:
        """Take erased accounts out of a folder, unless the store names it.

        Drafts, dead revisions and unreadable models are deleted. A whole model may belong to another store that shares
        this home, so it is saved again under the same name.
        """
        from detector.registry import files, redaction

        names = [each.name for each in self.stored_catalog().versions]
        if path.name in names or not (VERSION_NAME.fullmatch(path.name) or _holds_model_files(path)):
            return
        model = None
        if base_name(path.name) not in map(base_name, names) and path.name.count(".") < 2:
            with suppress(UnusableModel):
                model = files.read(path, thorough=True)
        if model is None:
            delete(path)
        elif (revised := redaction.without(model, tombstones | self._tombstones())) is not model:
            with draft_folder(draft := path.with_name(f"{path.name}.0.{secrets.token_hex(4)}")):
                files.write(revised, draft)
                delete(path)
                draft.rename(path)

    def _abandoned(self) -> set[str]:
        """Folders that a crash left unfinished. Finished ones may belong to another store that shares this home."""
        unfinished = (path for path in self._folder.iterdir() if path.is_dir() and not (path / MANIFEST).exists())
        return {path.name for path in unfinished if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS}


def _holds_model_files(folder: Path) -> bool:
    return any((folder / name).exists() for name in (MANIFEST, "ids.json", "vectors.npy"))


def _signature(folder: Path) -> int:
    """Return a number that changes when any file in the folder does."""
    try:
        with os.scandir(folder) as entries:
            return hash(frozenset((each.name, each.stat().st_size, each.stat().st_ctime_ns) for each in entries))
    except OSError:
        return 0


@lru_cache(64)
def _damage(folder: Path, _signature: int) -> DamagedModel | None:
    """Check a model once for each state of its files. One of a newer format is not damaged, and says so when loaded."""
    try:
        if not verify_checksums(folder, large_files=False):
            from detector.registry import files

            files.read(folder)
    except DamagedModel as damage:
        return DamagedModel(folder, damage.cause)  # A new error, so that the cache does not hold the model's arrays.
    except UnusableModel:
        pass
    return None


@lru_cache(64)
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def base_name(name: str) -> str:
    """A version's name before any erasure."""
    return name.partition(".")[0]


def _locked(tx: Transaction) -> Catalog:
    return _CATALOG.get(tx, lock=True) or Catalog()
