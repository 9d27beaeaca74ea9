"""A backup is a home folder: the store as a SQLite file, the models, and enwalk.toml."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from detector.registry import Registry
from enwalk.connections import open_store
from graphstore import transfer
from graphstore.durability import flush
from graphstore.errors import EnwalkError
from graphstore.sqlite import SqliteStore

if TYPE_CHECKING:
    from enwalk.project import Enwalk

_STORE, _MODELS, _SETTINGS = "enwalk.db", "models", "enwalk.toml"


def back_up(project: "Enwalk", folder: Path) -> None:
    """The folder appears whole or not at all."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise EnwalkError(f"{folder} is not an empty folder, and a backup never overwrites.")
    home, folder = project.settings.home, folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as scratch:
        (draft := Path(scratch, "home")).mkdir(mode=0o700)
        if isinstance(project.store, SqliteStore):
            project.stage("Copying", 0)
            project.store.copy_to(draft / _STORE)
        with SqliteStore(draft / _STORE) as copy:
            if project.store.remote:
                transfer.copy(project.store, copy, project.stage)
            transfer.disown(copy)
            _copy_models(Registry(copy, draft / _MODELS), home, draft)
        if (home / _SETTINGS).exists():
            shutil.copy(home / _SETTINGS, draft)
        flush(draft)
        draft.rename(folder)


def restore(project: "Enwalk", folder: Path) -> None:
    """Into an empty store. The models come first, since the store names them."""
    if not (folder / _STORE).is_file():
        raise EnwalkError(f"{folder} is no backup: it has no {_STORE}.")
    with SqliteStore(folder / _STORE) as source, open_store(project.settings, project.settings.store) as target:
        transfer.check_whole(source)
        transfer.check_room(target)
        project.settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        _copy_models(Registry(source, folder / _MODELS), folder, project.settings.home)
        transfer.copy(source, target, project.stage)


def _copy_models(registry: Registry, source: Path, target: Path) -> None:
    for version in registry.shelf().versions:
        if not (source / _MODELS / version.name).is_dir():
            raise EnwalkError(f"The model {version.name} is not in {source / _MODELS}: run this where the models are.")
        shutil.copytree(source / _MODELS / version.name, target / _MODELS / version.name, dirs_exist_ok=True)
