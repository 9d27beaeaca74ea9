"""Commands for what lies outside: lists of words and links, and the platforms' live streams."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from enwalk import progress
from enwalk.cli.common import Home, Json, counted, note
from graphstore.errors import WrongCall


def lists(
    blocklist: Annotated[list[Path] | None, Option(help="A file of bad domains or URLs. May be repeated.")] = None,
    ask: Annotated[bool, Option("--ask", help="Ask URIBL and Safe Browsing, as far as they are turned on.")] = False,
    reset: Annotated[bool, Option("--reset", help="Drop the lists that are not named now, and their marks.")] = False,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Put the word lists and blocklists in force, and mark stored tweets again."""
    from enwalk import lists
    from enwalk.project import Enwalk

    with progress.shown() as stage, Enwalk(home, blocklists=blocklist) as project:
        settings, store = project.settings, project.store
        services = lists.services(settings, store) if ask else []
        if ask and not services:
            raise WrongCall("No service is turned on: set ENWALK_URIBL=true or ENWALK_SAFE_BROWSING_KEY.")
        (lists.reset if reset else lists.in_force)(settings, store)
        changed = lists.settle(store, services, stage)
        sizes, inherited = store.read(lists.sizes), store.read(lists.inherited)
    if as_json:
        print(json.dumps({"entries": sizes, "inherited": inherited, "tweets_changed": changed}))
        return
    for name, size in sizes.items():
        print(f"{name:<20}{f'{size:,}' if size is not None else 'none' if name == 'blocklist' else 'built-in'}")
    print(f"Changed the marks of {counted(changed, 'tweet')}.")
    if inherited:
        note(f"Marks from an earlier release stay until these lists are named, or reset: {', '.join(inherited)}.")


COMMANDS = (lists,)
