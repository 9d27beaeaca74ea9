"""Saves, loads, promotes and redacts the versions of the model. To only read the catalog, use `CatalogReader`."""

import logging
import secrets
import shutil
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from detector.model import Model
from detector.registry import files, redaction
from detector.registry.catalog import CATALOG, VERSION_NAME, Catalog, CatalogReader, Version, base_name
from detector.registry.packed import IDS, MANIFEST, UnusableModel
from detector.training.checkpoints import Checkpoints
from graphstore.records import tombstones as erased_accounts
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.files import delete, draft_folder, is_abandoned
from graphstore.store import Transaction

MAX_VERSIONS = 5
"""So many of the newest versions are kept, and so are the current one and the one before it."""

log = logging.getLogger("enwalk")

_ABANDONED_SECONDS = 3_600


class Registry(CatalogReader):
    """The registry changes the catalog and the models' files together, so a crash leaves a sound model in use."""

    _read_files = staticmethod(lambda folder, _: files.read(folder))  # Only this finds damage inside the trees.

    def add(self, model: Model, objection: str | None) -> Version:
        """Save a model as a new version, and promote it unless there is an objection.

        The files are complete before the store names them, so a crash leaves the previous model in use.
        """
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        report, erased = model.report, self._tombstones()
        version = Version(name, time.time(), report.auprc, report.verified, objection, report.spammers, report.genuine)
        replaced = set() if objection else set(self._inspect()[1])

        def add_to_catalog(tx: Transaction) -> set[str]:
            old = _lock_catalog(tx).without({*replaced, name})
            new = Catalog([*old.versions, version], old.promoted + ([] if objection else [name]))
            pruned = set(new.names[:-MAX_VERSIONS]) - set(new.promoted[-2:])
            CATALOG.put(tx, new.without(pruned))
            return pruned

        with draft_folder(self._folder / name):
            try:
                files.write(redaction.redact(model, erased), self._folder / name)
            except BaseException:
                shutil.rmtree(self._folder / name, ignore_errors=True)
                raise
            pruned = self._store.write(add_to_catalog)
        for old in pruned | replaced | self._abandoned():
            shutil.rmtree(self._folder / old, ignore_errors=True)
        # An erasure that ran while the files were written could not see this version.
        self.redact_accounts(self._tombstones() - erased)
        return version

    def redact_accounts(self, tombstones: set[str]) -> None:
        """Take erased accounts out of every version, and out of whatever else is in the models' folder.

        A version that held any is saved again with .1, .2, … after its name, so that every process loads it afresh.
        One that cannot be read may hold any account, so it is deleted.
        """
        if not tombstones:
            return
        self.checkpoints().erase(tombstones)
        for name in self.stored_catalog().names:
            while not self._redact_version(name, tombstones):
                pass
        for path in sorted(self._folder.glob("*/")):
            # Its writer holds the lock until the store names it, so the lock must be looked at first.
            if is_abandoned(path):
                self._redact_unlisted(path, tombstones)

    def promote(self, name: str) -> None:
        """Put a version in use, after checking all of its files."""
        self.load(name, thorough=True)

        def switch(tx: Transaction) -> None:
            catalog = _lock_catalog(tx)
            chosen = catalog.resolve(name)
            CATALOG.put(tx, Catalog(catalog.versions, [*catalog.without({chosen}).promoted, chosen]))

        self._store.write(switch)

    def roll_back(self) -> str:
        """Put the previously promoted version in use again, and return its name."""
        promoted = self.stored_catalog().promoted
        if len(promoted) < 2:
            raise EnwalkError("There is no earlier model to roll back to.")
        self.load(promoted[-2], thorough=True)

        def switch(tx: Transaction) -> None:
            catalog = _lock_catalog(tx)
            CATALOG.put(tx, Catalog(catalog.versions, catalog.without({catalog.resolve(promoted[-1])}).promoted))

        self._store.write(switch)
        return promoted[-2]

    def load(self, name: str | None = None, thorough: bool = False) -> Model:
        """Load a version, by default the current one. With `thorough`, every byte of its files is checked."""
        # If every promoted model is damaged, reading the last one says what is wrong with it.
        name = name or self.current() or next(reversed(self.stored_catalog().promoted), None)
        if name is None:
            raise EnwalkError("There is no model yet: run enwalk train first.")
        name = self.stored_catalog().resolve(name)
        try:
            return files.read(self._folder / name, thorough)
        except EnwalkError:
            if self.stored_catalog().resolve(name) == name:
                raise
            return self.load(name, thorough)  # An erasure has replaced it meanwhile.

    def unlist(self, name: str) -> None:
        """Take a version out of the catalog. If it was in use, the one that was promoted before it takes its place."""
        self._store.write(lambda tx: CATALOG.put(tx, _lock_catalog(tx).without({name})))

    def checkpoints(self) -> Checkpoints:
        """Return the checkpoints of unfinished trainings, which lie beside the models."""
        return Checkpoints(self._folder.with_name("checkpoints"), self._tombstones)

    def _tombstones(self) -> set[str]:
        return erased_accounts.read_all(self._store)

    def _redact_version(self, name: str, tombstones: set[str]) -> bool:
        """Take erased accounts out of a listed version. Return False if it has changed, and needs a new try."""
        old = self.stored_catalog().find(name)
        if old is None or not any(self._folder.glob(f"{base_name(name)}*")):
            return True
        try:
            model = files.read(self._folder / old, thorough=True)
        except UnusableModel as error:
            if old in self.stored_catalog().names:
                log.warning("The model %s is deleted, since an erasure cannot check it. %s", old, error)
                self.unlist(old)
                delete(self._folder / old)
            return False
        if (redacted := redaction.redact(model, tombstones)) is model:
            return True
        new = f"{base_name(name)}.{int(old.partition('.')[2] or 0) + 1}"
        draft = self._folder / f"{new}.{secrets.token_hex(4)}"

        def switch(tx: Transaction) -> bool:
            catalog = _lock_catalog(tx)
            if old not in catalog.names:
                return False
            if draft.exists() or not (self._folder / new).exists():  # Or else this transaction is being run again.
                shutil.rmtree(self._folder / new, ignore_errors=True)
                draft.rename(self._folder / new)
            versions = [replace(each, name=new) if each.name == old else each for each in catalog.versions]
            CATALOG.put(tx, Catalog(versions, [new if each == old else each for each in catalog.promoted]))
            return True

        try:
            with draft_folder(draft):
                files.write(redacted, draft)
                if not self._store.write(switch):
                    return False
        except FileNotFoundError:
            return False  # A process that could not see the lock took this draft for one that a crash left.
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        delete(self._folder / old)
        return True

    def _redact_unlisted(self, path: Path, tombstones: set[str]) -> None:
        """Take erased accounts out of a folder, unless the store names it.

        Drafts, dead revisions and unreadable models are deleted. A complete model may belong to another store that
        shares this home, so it is saved again under the same name.
        """
        catalog = self.stored_catalog()
        holds_model_files = any((path / name).exists() for name in (MANIFEST, IDS, "vectors.npy"))
        if path.name in catalog.names or not (VERSION_NAME.fullmatch(path.name) or holds_model_files):
            return
        model = None
        if catalog.find(path.name) is None and path.name.count(".") < 2:
            with suppress(UnusableModel):
                model = files.read(path, thorough=True)
        if model is None:
            delete(path)
        elif (redacted := redaction.redact(model, tombstones | self._tombstones())) is not model:
            with draft_folder(draft := path.with_name(f"{path.name}.0.{secrets.token_hex(4)}")):
                files.write(redacted, draft)
                delete(path)
                draft.rename(path)

    def _abandoned(self) -> set[str]:
        """Return the folders that a crash left unfinished. Finished ones may belong to another store with this home."""
        unfinished = (path for path in self._folder.iterdir() if path.is_dir() and not (path / MANIFEST).exists())
        return {path.name for path in unfinished if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS}


def _lock_catalog(tx: Transaction) -> Catalog:
    return CATALOG.get(tx, lock=True) or Catalog()
