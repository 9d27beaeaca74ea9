"""Defines the commands for Kafka and the platforms' live streams, and for running local servers."""

import shlex
import time
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from enwalk.cli.common import Home, Json, counted, note, open_home, print_json, stop_signal
from enwalk.cli.data import summarise
from enwalk.cli.reading import Files, with_reading_options
from enwalk.output.terminal import printable


@with_reading_options
def publish(files: Files, reading: dict[str, Any], home: Home = None) -> None:
    """Send files of events to Kafka, and create the topics if they are missing."""
    with open_home(home) as project:
        print(f"Delivered {counted(project.publish(*files, **reading), 'event')}.")


def consume(
    until_idle: Annotated[bool, Option("--until-idle", help="Stop once there is no lag and nothing is stale.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the waiting messages, and change nothing.")] = False,
    accept_gap: Annotated[bool, Option("--accept-gap", help="Go on although Kafka has lost unread events.")] = False,
    home: Home = None,
) -> None:
    """Store events from Kafka, and keep the edges' dynamics current."""
    began = time.perf_counter()
    with open_home(home) as project:
        summary = project.consume(until_idle=until_idle, accept_gap=accept_gap, dry_run=dry_run, stop=stop_signal())
    summarise(summary, time.perf_counter() - began, dry_run)


def servers(
    folder: Annotated[Path, Option(help="Where they keep their data.")] = Path("enwalk-data/servers"),
    neo4j_port: Annotated[int, Option(min=1, max=65535)] = 7687,
    kafka_port: Annotated[int, Option(min=1, max=65535)] = 9092,
) -> None:
    """Run Neo4j and Kafka on this machine, with Java and Maven in place of Docker."""
    from enwalk.service.local_servers import LocalKafka, LocalNeo4j

    note("Starting Neo4j and Kafka; the first time downloads about 250 MB…")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with LocalNeo4j(folder / "neo4j", neo4j_port) as neo4j, LocalKafka(folder / "kafka", kafka_port) as kafka:
        stop, variables = stop_signal(), folder / "env"
        variables.touch(0o600)
        variables.write_text(
            f"export ENWALK_STORE={neo4j.url} ENWALK_NEO4J_PASSWORD={neo4j.password} ENWALK_KAFKA={kafka.address}\n"
        )
        source = shlex.quote(str(variables.absolute()))
        print(f"Both are up, until Ctrl-C. In another shell, run:  . {source}", flush=True)
        while not stop.is_set():
            time.sleep(0.2)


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

    from ingest.live.listener import CURSORS, GAPS, format_time

    with open_home(home) as project:
        cursors, found = project.store.read(lambda tx: (CURSORS.all(tx), GAPS.all(tx).values()))
    read_until = {name: format_time(cursor.time) for name, cursor in cursors.items()}
    if as_json:
        rows = [asdict(gap) | {"since": format_time(gap.since), "until": format_time(gap.until)} for gap in found]
        print_json({"heard_until": read_until, "gaps": rows})
        return
    for line in (*(f"{name} has been heard until {until}." for name, until in read_until.items()), *found):
        print(printable(line))
    print(f"{counted(len(found), 'gap')}.")


COMMANDS = (publish, consume, servers, listen, gaps)
