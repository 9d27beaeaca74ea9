"""Makes and restores backups. A backup is a home folder: the store as a SQLite file, the models, and enwalk.toml."""

import logging
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from detector.registry.catalog import base_name
from detector.registry.files import MissingFamily
from detector.registry.packed import DamagedModel
from detector.registry.versions import Registry
from enwalk.alerting import alerts
from enwalk.operations import stores
from enwalk.output import leftovers, protected
from graphstore import transfer
from graphstore.records.totals import totals
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.files import create_private_file, create_private_folder, delete, draft_folder, sync_folder
from graphstore.runtime.progress import OnStage
from graphstore.sqlite import SqliteStore
from graphstore.sqlite.store_file import find_damage, write_checksum
from graphstore.store import Store

log = logging.getLogger("enwalk")

_STORE, _MODELS, _SETTINGS = "enwalk.db", "models", "enwalk.toml"


def back_up(store: Store, home: Path, folder: Path, progress: OnStage) -> None:
    """Save a store and its home's models and settings in a folder, which appears whole and checked, or not at all."""
    stores.require_accounts(store)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise EnwalkError(f"{folder} is not an empty folder, and a backup never overwrites.")
    protected.check(folder)
    folder = folder.resolve()
    with leftovers.noted_draft(home, folder) as draft:
        if isinstance(store, SqliteStore):
            progress("Copying", 0)
            store.copy_to(draft / _STORE)
        with SqliteStore(draft / _STORE) as copy:
            if store.remote:
                transfer.copy(store, copy, progress)
            transfer.reset_consumer_group(copy)
            _back_up_models(Registry(copy, draft / _MODELS), home / _MODELS, draft / _MODELS)
        if damage := find_damage(draft / _STORE):
            raise EnwalkError(f"No backup was made, because the store is damaged ({damage}).")
        write_checksum(draft / _STORE)
        if (home / _SETTINGS).exists():
            _copy_file(home / _SETTINGS, draft / _SETTINGS)
        sync_folder(draft)
        draft.rename(folder)


def restore(open_target: Callable[[], Store], home: Path, folder: Path, progress: OnStage) -> None:
    """Check all of a backup, and then fill an empty store from it. The models come first, since the store names them."""
    if not (folder / _STORE).is_file():
        raise EnwalkError(f"{folder} is no backup: it has no {_STORE}.")
    progress("Checking", 0)
    if damage := find_damage(folder / _STORE):
        raise EnwalkError(f"Nothing was restored, because {folder / _STORE} is damaged ({damage}).")
    with SqliteStore(folder / _STORE, read_only=True) as source:
        transfer.check_complete(source)
        if not source.read(totals)["accounts"]:
            raise EnwalkError(f"Nothing was restored, because {folder / _STORE} is empty: it holds no account.")
        registry = Registry(source, folder / _MODELS)
        names = [version.name for version in registry.stored_catalog().versions]
        for name in names:
            try:
                _check_files(registry, name)
            except DamagedModel as error:
                cause = f"the model {error.folder} is damaged ({error.cause})"
                raise EnwalkError(f"Nothing was restored, because {cause}.") from error
        with open_target() as target:
            transfer.check_empty(target)
            create_private_folder(home)
            for name in names if not home.samefile(folder) else ():
                _copy_model(folder / _MODELS / name, home / _MODELS / name)
            transfer.copy(source, target, progress)
            alerts.update_all_statuses(target)  # A backup of format 1 holds no statuses.


def _back_up_models(registry: Registry, source: Path, target: Path) -> None:
    """Copy and check the models. `registry` is the backup's, and a model whose folder was deleted is taken off it."""
    names = [version.name for version in registry.stored_catalog().versions]
    if names and not any((source / name).is_dir() for name in names):
        raise EnwalkError(
            f"The model {names[-1]} is not in {source}: run this where the models are, or train a new one."
        )
    for name in names:
        if not (source / name).is_dir():
            if any(source.glob(f"{base_name(name)}.*")):
                raise EnwalkError("No backup was made, because an erasure changed the models meanwhile: try again.")
            log.warning("The model %s is not in %s, so the backup is made without it.", name, source)
            registry.unlist(name)
            continue
        _copy_model(source / name, target / name)
        try:
            _check_files(registry, name)
        except DamagedModel as error:
            raise EnwalkError(
                f"No backup was made, because the model {source / name} is damaged ({error.cause}): "
                "delete that folder, and run enwalk train if it was the model in use."
            ) from error


def _check_files(registry: Registry, name: str) -> None:
    """Raise `DamagedModel` unless a model's files are whole. One that this enwalk cannot score with may still be whole."""
    with suppress(MissingFamily):
        registry.load(name, thorough=True)


def _copy_model(source: Path, target: Path) -> None:
    """Replace the target. The copy is private and writable, whatever the source's permissions are."""
    delete(target)
    with draft_folder(target):
        for file in filter(Path.is_file, source.iterdir()):
            _copy_file(file, target / file.name)
        sync_folder(target)


def _copy_file(source: Path, target: Path) -> None:
    create_private_file(target).close()
    shutil.copyfile(source, target)
