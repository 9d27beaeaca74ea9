"""The commands that move a whole store."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from enwalk.cli.common import Home, note, open_home
from enwalk.output.terminal import printable


def copy(
    to: Annotated[str, Option(help='An empty store: neo4j://host:7687, "sqlite" for the home folder\'s, or FILE.db.')],
    home: Home = None,
) -> None:
    """Copy the whole store, offsets and tombstones too, between SQLite and Neo4j."""
    with open_home(home) as project:
        project.copy(to)
    print(printable(f"Copied the store. To use the copy, set ENWALK_STORE={to}"))


def backup(folder: Annotated[Path, Argument(help="A new folder.")], home: Home = None) -> None:
    """Save the store, the models and enwalk.toml. On Neo4j, stop the consumers first."""
    with open_home(home) as project:
        project.backup(folder)
    print(printable(f"Saved a backup in {folder}."))


def restore(folder: Annotated[Path, Argument(help="One that enwalk backup made.")], home: Home = None) -> None:
    """Fill an empty store, and the home's models, from a backup."""
    with open_home(home) as project:
        project.restore(folder)
    print(printable(f"Restored {folder}."))
    if (folder / "enwalk.toml").exists() and not (project.settings.home / "enwalk.toml").exists():
        note(f"Its settings may name the old servers, so check {folder / 'enwalk.toml'}, and copy it into the home.")


COMMANDS = (copy, backup, restore)
