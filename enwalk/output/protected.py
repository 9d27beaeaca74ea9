"""Guards the files that no output may replace: stores, models, checkpoints, settings, and what the same command reads.

enwalk's own files are recognised by their names and content, so those of any home are safe. The homes that this process
has opened are also remembered, so that a hard link to one of their files, or a list that their settings name, is too.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from detector.registry.catalog import VERSION_NAME
from graphstore.runtime.errors import UsageError
from graphstore.sqlite.store_file import MAGIC, SIDECAR_SUFFIXES, store_files

HOME_FOLDERS = ("models", "checkpoints")

_STORE, _SETTINGS = "enwalk.db", "enwalk.toml"
_SIDE_ENDING = re.compile(f"({'|'.join(SIDECAR_SUFFIXES)})$")

_homes: set[Path] = set()
_known_files: dict[Path, str] = {}
"""For each such file, what it is, in words."""
_being_written: ContextVar[tuple[Path, ...]] = ContextVar("being_written", default=())


def add(home: Path, settings: Iterable[tuple[str, object]], store: Path | None) -> None:
    """Remember the files of a home, those that its settings name, and those of a store that is not in one."""
    _homes.add(home := home.resolve())
    for name, value in settings:
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, Path) and name != "home":
                _known_files[path.resolve()] = f"the file of the setting {name}"
    _known_files[(home / _SETTINGS).resolve()] = "a home's settings"
    for path in filter(None, (home / _STORE, store)):
        _known_files.update(dict.fromkeys(store_files(path), "a file of a store"))


def check(output: Path, *inputs: object) -> None:
    """Refuse an output that is one of enwalk's own files, or one of those inputs that are paths."""
    if role := _role(output):
        raise UsageError(f"{output} cannot be written, because it is {role}: choose another name.")
    for each in inputs:
        if isinstance(each, str | os.PathLike):
            _check_input(output, Path(each))


def is_in_home(path: Path) -> bool:
    """Return whether a path lies inside a home folder, where new files are private."""
    return any(folder in _homes or os.path.exists(folder / _STORE) for folder in path.resolve().parents)  # noqa: PTH110


@contextmanager
def against_reading(output: Path) -> Iterator[None]:
    """Fail if this thread opens the output's present file meanwhile, since that makes it one of the inputs."""
    if output.is_file():
        _watch_opened_files()
        with suppress(OSError):  # Standard input may be closed.
            if os.path.samestat(os.fstat(0), output.stat()):
                _refuse_input(output)
    token = _being_written.set((*_being_written.get(), output))
    try:
        yield
    finally:
        _being_written.reset(token)


@cache
def _watch_opened_files() -> None:
    """Install a hook on Python's audit event for `open`. It covers every reader, so none has to declare its files."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (outputs := _being_written.get()) and isinstance(arguments[0], str | os.PathLike):
            for output in outputs:
                _check_input(output, Path(arguments[0]))

    sys.addaudithook(hook)


def _check_input(output: Path, read: Path) -> None:
    if _are_same_file(output, read) and output.is_file():
        _refuse_input(output)


def _refuse_input(output: Path) -> None:
    raise UsageError(f"{output} cannot be written, because it is also an input: choose another name.")


def _role(output: Path) -> str | None:
    """Return what the file is to enwalk, in words, or None if it may be replaced."""
    path = Path(os.path.realpath(output))
    for known, role in _known_files.copy().items():
        if known == path or _are_same_file(known, path):
            return role
    for spelling in (path, Path(os.path.abspath(output))):  # noqa: PTH100
        if spelling.name.lower() == _SETTINGS:
            return "a home's settings"
        if _is_store(spelling.with_name(_SIDE_ENDING.sub("", spelling.name) or "-") if spelling.name else spelling):
            return "a file of a store"
        if any(map(_is_model_folder, (spelling, *spelling.parents))):
            return "among a home's models or checkpoints"
    with suppress(OSError):
        if path.is_file() and path.stat().st_nlink > 1:
            files = (file for home in _homes.copy() for name in HOME_FOLDERS for file in (home / name).glob("*/*"))
            return "a file of a model" if any(_are_same_file(path, file) for file in files) else None
    return None


def _is_store(path: Path) -> bool:
    """Return whether a file is a store. A known one is never opened, since closing it would drop SQLite's locks."""
    if path.name.lower() == _STORE or any(_are_same_file(known, path) for known in _known_files.copy()):
        return True
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return False


def _is_model_folder(folder: Path) -> bool:
    if folder.name.lower() in HOME_FOLDERS:
        return folder.parent in _homes or any((folder.parent / name).exists() for name in (_STORE, _SETTINGS))
    return folder.parent.name == "models" and bool(VERSION_NAME.fullmatch(folder.name))


def _are_same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except (OSError, ValueError):
        return False
