"""The versions of the model. Each is a folder that all roles share; the store says which exist and which is in use."""

import secrets
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from graphstore.errors import EnwalkError
from graphstore.store import Store, Transaction

if TYPE_CHECKING:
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


class Shelf(msgspec.Struct):
    """One record, so that a switch is atomic."""

    versions: list[Version] = []
    promoted: list[str] = []
    """In order; the last is in use."""

    @property
    def current(self) -> Version | None:
        return next((version for version in self.versions if [version.name] == self.promoted[-1:]), None)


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
        from detector import model_files

        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        version = Version(name, time.time(), model.report.auprc, model.report.verified, objection)
        (self._folder / name).mkdir(parents=True)
        model_files.write(model, self._folder / name)

        def shelve(tx: Transaction) -> set[str]:
            shelf = _locked(tx)
            every = [old for old in shelf.versions if old.name != name] + [version]
            promoted = [old for old in shelf.promoted if old != name] + ([] if objection else [name])
            kept = {*(old.name for old in every[-KEPT:]), *promoted[-2:]}
            _save(tx, Shelf([old for old in every if old.name in kept], [old for old in promoted if old in kept]))
            return {old.name for old in every} - kept

        for pruned in self._store.write(shelve) | self._abandoned():
            shutil.rmtree(self._folder / pruned, ignore_errors=True)
        return version

    def promote(self, name: str) -> None:
        self.load(name)

        def switch(tx: Transaction) -> None:
            shelf = _locked(tx)
            _save(tx, Shelf(shelf.versions, [old for old in shelf.promoted if old != name] + [name]))

        self._store.write(switch)

    def roll_back(self) -> str:
        """Returns the name of the version that is in use again."""
        promoted = self.shelf().promoted
        if len(promoted) < 2:
            raise EnwalkError("There is no earlier model to roll back to.")
        self.load(promoted[-2])

        def switch(tx: Transaction) -> None:
            shelf = _locked(tx)
            _save(tx, Shelf(shelf.versions, [old for old in shelf.promoted if old != promoted[-1]]))

        self._store.write(switch)
        return promoted[-2]

    def load(self, name: str | None = None) -> "Model":
        """By default the current one."""
        from detector import model_files

        if (name := name or self.current()) is None:
            raise EnwalkError("There is no model yet: run enwalk train first.")
        if name not in (version.name for version in self.shelf().versions):
            raise EnwalkError(f'There is no model "{name}": enwalk models lists them.')
        return model_files.read(self._folder / name)

    def _abandoned(self) -> set[str]:
        """Folders that a crash left unfinished. Finished ones may belong to another store that shares this home."""
        unfinished = (path for path in self._folder.iterdir() if path.is_dir() and not (path / "model.json").exists())
        return {path.name for path in unfinished if path.stat().st_mtime < time.time() - _ABANDONED_SECONDS}


def _decoded(found: dict[str, str]) -> Shelf:
    return msgspec.json.decode(found.get("shelf", "{}"), type=Shelf)


def _locked(tx: Transaction) -> Shelf:
    return _decoded(tx.records.lock(MODELS, ["shelf"]))


def _save(tx: Transaction, shelf: Shelf) -> None:
    tx.records.put(MODELS, {"shelf": msgspec.json.encode(shelf).decode()})
