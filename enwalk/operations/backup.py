"""A backup is a home folder: the store as a SQLite file, the models, and enwalk.toml."""

import logging
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from detector.registry.checksums import DamagedModel
from detector.registry.versions import Registry, base_name
from enwalk.output import leftovers, protected
from enwalk.settings.connections import open_store
from graphstore import transfer
from graphstore.records.totals import totals
from graphstore.runtime.drafts import delete, draft_folder
from graphstore.runtime.durability import flush
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.permissions import create_private_file, create_private_folder
from graphstore.sqlite import SqliteStore
from graphstore.sqlite.store_file import find_damage, write_checksum

if TYPE_CHECKING:
    from enwalk.project import Enwalk

log = logging.getLogger("enwalk")

_STORE, _MODELS, _SETTINGS = "enwalk.db", "models", "enwalk.toml"


def back_up(project: "Enwalk", folder: Path) -> None:
    """The folder appears whole and checked, or not at all."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise EnwalkError(f"{folder} is not an empty folder, and a backup never overwrites.")
    protected.check(folder)
    home, folder = project.settings.home, folder.resolve()
    with leftovers.noted_draft(home, folder) as draft:
        if isinstance(project.store, SqliteStore):
            project.stage("Copying", 0)
            project.store.copy_to(draft / _STORE)
        with SqliteStore(draft / _STORE) as copy:
            if project.store.remote:
                transfer.copy(project.store, copy, project.stage)
            transfer.reset_consumer_group(copy)
            _back_up_models(Registry(copy, draft / _MODELS), home / _MODELS, draft / _MODELS)
        if damage := find_damage(draft / _STORE):
            raise EnwalkError(f"No backup was made, because the store is damaged ({damage}).")
        write_checksum(draft / _STORE)
        if (home / _SETTINGS).exists():
            _copy_file(home / _SETTINGS, draft / _SETTINGS)
        flush(draft)
        draft.rename(folder)


def restore(project: "Enwalk", folder: Path) -> None:
    """Into an empty store, once all of the backup is checked. The models come first, since the store names them."""
    if not (folder / _STORE).is_file():
        raise EnwalkError(f"{folder} is no backup: it has no {_STORE}.")
    project.stage("Checking", 0)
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
                registry.load(name, thorough=True)
            except DamagedModel as error:
                raise EnwalkError(
                    f"Nothing was restored, because the model {error.folder} is damaged ({error.cause})."
                ) from error
        with open_store(project.settings, project.settings.store) as target:
            transfer.check_empty(target)
            create_private_folder(home := project.settings.home)
            for name in names if not home.samefile(folder) else ():
                _copy_model(folder / _MODELS / name, home / _MODELS / name)
            transfer.copy(source, target, project.stage)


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
            registry.load(name, thorough=True)
        except DamagedModel as error:
            raise EnwalkError(
                f"No backup was made, because the model {source / name} is damaged ({error.cause}): "
                "delete that folder, and run enwalk train if it was the model in use."
            ) from error


def _copy_model(source: Path, target: Path) -> None:
    """Replace the target. The copy is private and writable, whatever the source's permissions are."""
    delete(target)
    with draft_folder(target):
        for file in filter(Path.is_file, source.iterdir()):
            _copy_file(file, target / file.name)
        flush(target)


def _copy_file(source: Path, target: Path) -> None:
    create_private_file(target).close()
    shutil.copyfile(source, target)
