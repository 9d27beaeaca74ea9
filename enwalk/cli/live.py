"""The commands for word lists and blocklists, and for the platforms' live streams."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from enwalk.cli.common import Home, Json, counted, open_home, print_json, stop_signal
from enwalk.output.terminal import printable


def lists(
    blocklist: Annotated[list[Path] | None, Option(help="A file of bad domains or URLs. May be repeated.")] = None,
    ask: Annotated[bool, Option("--ask", help="Ask URIBL and Safe Browsing, as far as they are turned on.")] = False,
    reset: Annotated[bool, Option("--reset", help="Drop the lists that are not named now, and their marks.")] = False,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Put the word lists and blocklists in force, and mark stored tweets again."""
    from enwalk.operations import list_jobs

    with open_home(home, blocklists=blocklist) as project:
        changed = list_jobs.update(project.store, project.settings, ask, reset, project.progress)
        sizes = project.store.read(list_jobs.sizes)
    if as_json:
        print_json({"entries": sizes, "tweets_changed": changed})
        return
    for name, size in sizes.items():
        print(f"{name:<20}{f'{size:,}' if size is not None else 'none' if name == 'blocklist' else 'built-in'}")
    print(f"Changed the marks of {counted(changed, 'tweet')}.")


def listen(
    platform: Literal["jetstream", "mastodon"],
    url: Annotated[str | None, Argument(help="Its address. [default: jetstream_url or mastodon_url]")] = None,
    to: Annotated[Literal["store", "kafka"], Option(help="Where the events go.")] = "store",
    home: Home = None,
) -> None:
    """Follow Bluesky's Jetstream or a Mastodon server's public stream, from where it was left, until Ctrl-C."""
    with open_home(home, **{f"{platform}_url": url}) as project:
        summary = project.listen(platform, to=to, stop=stop_signal())
    verb = "Stored" if to == "store" else "Delivered"
    print(f"{verb} {counted(summary.stored, 'event')}; {summary.rejected:,} rejected.")


def gaps(as_json: Json = False, home: Home = None) -> None:
    """Show how far each live stream has been heard, and what was missed."""
    from msgspec.structs import asdict

    from ingest.live import listener

    with open_home(home) as project:
        cursors, found = project.store.read(lambda tx: (listener.CURSORS.all(tx), listener.GAPS.all(tx).values()))
    read_until = {name: listener.format_time(cursor.time) for name, cursor in cursors.items()}
    if as_json:
        rows = [
            asdict(gap) | {"since": listener.format_time(gap.since), "until": listener.format_time(gap.until)}
            for gap in found
        ]
        print_json({"heard_until": read_until, "gaps": rows})
        return
    for line in (*(f"{name} has been heard until {time}." for name, time in read_until.items()), *found):
        print(printable(line))
    print(f"{counted(len(found), 'gap')}.")


COMMANDS = (listen, gaps, lists)
