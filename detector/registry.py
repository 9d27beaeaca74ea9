"""The versions of the model. Each is a folder that all roles share; the store says which exist and which is in use."""

import secrets
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from graphstore.errors import EnwalkError
from graphstore.records import PAGE
from graphstore.store import Store, Transaction

if TYPE_CHECKING:
    from detector.checkpoints import Checkpoints
    from detector.model import Model

MODELS = "model"
KEPT = 5
"""The newest versions are kept, and so are the current one and the one before it."""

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


class Shelf(msgspec.Struct):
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
            if trained_as(version.name) == trained_as(name):
                return version.name
        raise EnwalkError(f'There is no model "{name}": enwalk models lists them.')


class Registry:
    def __init__(self, store: Store, folder: Path) -> None:
        self._store = store
        self._folder = folder

    def shelf(self) -> Shelf:
        return self._store.read(lambda tx: _decoded(tx.records.get(MODELS, ["shelf"])))

    def current(self) -> str | None:
        return next(reversed(self.shelf().promoted), None)

    def add(self, model: "Model", objection: str | None) -> Version:
        """The files are whole before the store names them, so a crash leaves the model before in use."""
        from detector import forgetting, model_files

        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        report, erased = model.report, self._tombstones()
        version = Version(name, time.time(), report.auprc, report.verified, objection, report.spammers, report.genuine)
        (self._folder / name).mkdir(parents=True)
        try:
            model_files.write(forgetting.without(model, erased), self._folder / name)
        except BaseException:
            shutil.rmtree(self._folder / name, ignore_errors=True)
            raise

        def shelve(tx: Transaction) -> set[str]:
            shelf = _locked(tx)
            every = [old for old in shelf.versions if old.name != name] + [version]
            promoted = [old for old in shelf.promoted if old != name] + ([] if objection else [name])
            kept = {*(old.name for old in every[-KEPT:]), *promoted[-2:]}
            _save(tx, Shelf([old for old in every if old.name in kept], [old for old in promoted if old in kept]))
            return {old.name for old in every} - kept

        for pruned in self._store.write(shelve) | self._abandoned():
            shutil.rmtree(self._folder / pruned, ignore_errors=True)
        # An erasure that ran while the files were written could not see this version.
        self.forget(self._tombstones() - erased)
        return version

    def forget(self, tombstones: set[str]) -> None:
        """Take erased accounts out of every kept version.

        One that held any is saved again with .1, .2, … after its name, so that every process loads it afresh.
        """
        if tombstones:
            self.checkpoints().forget(tombstones)
        for version in self.shelf().versions if tombstones else ():
            while not self._revise(version.name, tombstones):
                pass

    def promote(self, name: str) -> None:
        self.load(name)

        def switch(tx: Transaction) -> None:
            shelf = _locked(tx)
            chosen = shelf.named(name)
            _save(tx, Shelf(shelf.versions, [old for old in shelf.promoted if old != chosen] + [chosen]))

        self._store.write(switch)

    def roll_back(self) -> str:
        """Returns the name of the version that is in use again."""
        promoted = self.shelf().promoted
        if len(promoted) < 2:
            raise EnwalkError("There is no earlier model to roll back to.")
        self.load(promoted[-2])

        def switch(tx: Transaction) -> None:
            shelf = _locked(tx)
            _save(tx, Shelf(shelf.versions, [old for old in shelf.promoted if old != shelf.named(promoted[-1])]))

        self._store.write(switch)
        return promoted[-2]

    def load(self, name: str | None = None) -> "Model":
        """By default the current one."""
        from detector import model_files

        if (name := name or self.current()) is None:
            raise EnwalkError("There is no model yet: run enwalk train first.")
        name = self.shelf().named(name)
        try:
            return model_files.read(self._folder / name)
        except EnwalkError:
            if self.shelf().named(name) == name:
                raise
            return self.load(name)  # an erasure replaced it meanwhile

    def checkpoints(self) -> "Checkpoints":
        from detector.checkpoints import Checkpoints

        return Checkpoints(self._folder.with_name("checkpoints"), self._tombstones)

    def _tombstones(self) -> set[str]:
        from graphstore.reducer.erasure import ERASED

        return {key for page in self._store.record_pages(ERASED, PAGE) for key in page}

    def _revise(self, name: str, tombstones: set[str]) -> bool:
        """False if another process has changed this version meanwhile."""
        from detector import forgetting, model_files

        stem = trained_as(name)
        old = next((each.name for each in self.shelf().versions if trained_as(each.name) == stem), None)
        if old is None or not any(self._folder.glob(f"{stem}*")):
            return True
        model, revision = self.load(old), int(old.partition(".")[2] or 0)
        if (revised := forgetting.without(model, tombstones)) is not model:
            revision += 1
            new, draft = f"{stem}.{revision}", self._folder / f"{stem}.{revision}.{secrets.token_hex(4)}"

            def switch(tx: Transaction) -> bool:
                shelf = _locked(tx)
                if old not in (each.name for each in shelf.versions):
                    return False
                if draft.exists():  # it does not if this transaction is run again
                    shutil.rmtree(self._folder / new, ignore_errors=True)
                    draft.rename(self._folder / new)
                versions = [replace(each, name=new) if each.name == old else each for each in shelf.versions]
                _save(tx, Shelf(versions, [new if each == old else each for each in shelf.promoted]))
                return True

            draft.mkdir()
            try:
                model_files.write(revised, draft)
                if not self._store.write(switch):
                    return False
            except FileNotFoundError:
                if old in (each.name for each in self.shelf().versions):
                    raise
                return False  # the process that came first has cleared this draft away
            finally:
                shutil.rmtree(draft, ignore_errors=True)
        # Earlier revisions go, and so do the drafts that a crash left.
        for earlier in range(revision):
            drafts = self._folder.glob(f"{stem}.{earlier + 1}.*")
            for path in (self._folder / (f"{stem}.{earlier}" if earlier else stem), *drafts):
                shutil.rmtree(path, ignore_errors=True)
        return True

    def _abandoned(self) -> set[str]:
        """Folders that a crash left unfinished. Finished ones may belong to another store that shares this home."""
        unfinished = (path for path in self._folder.iterdir() if path.is_dir() and not (path / "model.json").exists())
        return {path.name for path in unfinished if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS}


def trained_as(name: str) -> str:
    """A version's name before any erasure."""
    return name.partition(".")[0]


def _decoded(found: dict[str, str]) -> Shelf:
    return msgspec.json.decode(found.get("shelf", "{}"), type=Shelf)


def _locked(tx: Transaction) -> Shelf:
    return _decoded(tx.records.lock(MODELS, ["shelf"]))


def _save(tx: Transaction, shelf: Shelf) -> None:
    tx.records.put(MODELS, {"shelf": msgspec.json.encode(shelf).decode()})
