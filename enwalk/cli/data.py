"""Defines the commands that fill the store, show what it holds, and copy it."""

import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from enwalk.cli.common import Home, Json, Out, counted, note, open_home, open_output, print_json
from enwalk.cli.reading import Files, with_reading_options
from enwalk.output.terminal import printable

if TYPE_CHECKING:
    from ingest.loader import FileSummary, IngestSummary

Blocklists = Annotated[list[Path] | None, Option(help="A file of bad domains or URLs. May be repeated.")]
WordList = Annotated[Path | None, Option(help="A word list to use in place of the built-in one.")]


@with_reading_options
def ingest(
    files: Files,
    reading: dict[str, Any],
    dry_run: Annotated[bool, Option("--dry-run", help="Show what is understood, and store nothing.")] = False,
    blocklist: Blocklists = None,
    promotional_words: WordList = None,
    adult_words: WordList = None,
    violent_words: WordList = None,
    home: Home = None,
) -> None:
    """Read tweets, follows, profiles and labels into the store."""
    began = time.perf_counter()
    words = {"promotional_words": promotional_words, "adult_words": adult_words, "violent_words": violent_words}
    with open_home(home, blocklists=blocklist, **words) as project:
        summary = project.ingest(*files, dry_run=dry_run, **reading)
    for file in summary.files if dry_run else ():
        _describe(file)
    summarise(summary, time.perf_counter() - began, dry_run)
    if passed := sum((file.passed for file in summary.files), Counter[str]()):
        note(f"Not events: {_tally(passed)}.")
    for each in summary.notes:
        note(each)


def _describe(file: "FileSummary") -> None:
    """Print what a dry run has understood of one file."""
    columns = ", ".join(ours if ours == theirs else f"{ours}={theirs}" for ours, theirs in file.columns.items())
    held = [counted(count, kind) for kind, count in file.events.items()] or ["no events"]
    print(printable(f"{file.name}: {file.format}{f' ({columns})' if columns else ''}"))
    print(f"  {', '.join(held)}; {file.rejected:,} rejected")
    for example in file.examples.values():
        print(printable(f"  {example[:300]}{'…' * (len(example) > 300)}"))


def _tally(kinds: Counter[str]) -> str:
    shown = kinds.most_common(8)
    others = kinds.total() - sum(count for _, count in shown)
    return ", ".join([f"{count:,} × {kind}" for kind, count in shown] + [f"{others:,} others"] * bool(others))


def summarise(summary: "IngestSummary", seconds: float, dry_run: bool = False) -> None:
    """Print how many events were stored and rejected, with the first rejects' reasons."""
    dropped = f", and dropped {summary.dropped:,} that name erased accounts" if summary.dropped else ""
    verb = "Would store" if dry_run else "Stored"
    print(f"{verb} {counted(summary.stored, 'event')} in {seconds:.1f} s; {summary.rejected:,} rejected{dropped}.")
    for reject in summary.first_rejects:
        note(f"{reject.location}: {reject.reason}")
    if summary.rejected and not dry_run:
        note("Rejected events are kept; to see them all, run: enwalk export rejects")


def label(
    label: Annotated[str, Option("--as", help="spammer, genuine, or unknown to withdraw a label.")],
    accounts: Annotated[list[str] | None, Argument(help="Ids that get a moderator's verdict.")] = None,
    file: Annotated[Path | None, Option("--from", help="A list of ids, one a line, such as a ban list.")] = None,
    home: Home = None,
) -> None:
    """Give verdicts, or load a list of banned ids."""
    with open_home(home) as project:
        done = project.label(accounts or (), label=label, file=file)
    labelled = counted(done.labelled, "account")
    print(f"Labelled {labelled} as {label.lower()}; {done.matched:,} matched accounts with events.")
    if done.unknown:
        note(f"No event has named {', '.join(done.unknown[:20])}{', …' * (len(done.unknown) > 20)}: check the ids.")
    if done.overruled:
        overruled = counted(done.overruled, "account")
        note(f"{overruled} did not change, because another label stands or the account is erased.")


def status(as_json: Json = False, home: Home = None) -> None:
    """Show what the store holds."""
    with open_home(home) as project:
        found = project.status()
    if as_json:
        print_json(found)
    for name, value in () if as_json else found.items():
        shown = f"{value:,}" if isinstance(value, int) else printable(value)
        print(f"{name:<20}{'none' if value is None else shown}")
    if found["accounts"] and not found["follows"]:
        note(
            "The graph has no edges, so accounts can be judged by their behaviour only. Ingest follows too: "
            "most streams and dumps of posts have none."
        )


def export(table: Literal["accounts", "follows", "rejects"], out: Out = None, home: Home = None) -> None:
    """Write the accounts, the follows with their dynamics, or the rejected events as CSV."""
    from enwalk.operations.export import TABLES
    from enwalk.output.files import write_csv

    with open_output(out) as file, open_home(home) as project:
        rows = write_csv(file, TABLES[table](project.store))
    if out:
        note(f"Wrote {counted(rows, 'row')} to {out}.")


def replay(
    discard: Annotated[bool, Option("--discard", help="Remove those that are still wrong.")] = False, home: Home = None
) -> None:
    """Read the rejected events again, and store those that are now sound."""
    with open_home(home) as project:
        summary = project.replay(discard=discard)
    fate = "discarded" if discard else "still rejected"
    print(f"Stored {counted(summary.stored, 'event')}; {summary.rejected:,} {fate}.")


def lists(
    blocklist: Blocklists = None,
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
        unset = "none" if name == "blocklist" else "built-in"
        print(f"{name:<20}{unset if size is None else f'{size:,}'}")
    print(f"Changed the marks of {counted(changed, 'tweet')}.")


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


COMMANDS = (ingest, label, status, export, replay, lists, copy, backup, restore)
