"""Reads files of events into a store, as the user's options and the settings say."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import msgspec
import polars as pl

from enwalk.operations import lists
from enwalk.output.files import FilePath
from enwalk.settings import Settings
from enwalk.settings.parsing import parse_list, parse_pairs
from graphstore.batch import Batch
from graphstore.graph_reader import GraphReader
from graphstore.records.collection import METADATA, Singleton
from graphstore.reducer.erasure import UNFINISHED
from graphstore.refresher import Refresher, RefreshLimits
from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.runtime.progress import OnStage, ignore_stage
from graphstore.store import Store, Transaction
from ingest.events import check_events
from ingest.formats.options import ReadOptions
from ingest.formats.registry import check_options, message_format_names
from ingest.inputs import Inputs
from ingest.loader import FileSummary, IngestSummary, load_batches
from ingest.replay import replay

NEEDS_SCRUB = Singleton(METADATA, "unscrubbed")
"""Is present while the store's files may still hold bytes that an erasure has deleted."""


def read_options(settings: Settings, given: Mapping[str, Any]) -> ReadOptions:
    """Return the checked options for reading. Entries of `given` that are None, or are no such option, are ignored."""
    options = {
        name: value for name, value in given.items() if value is not None and name in ReadOptions.__struct_fields__
    }
    for name in ("columns", "values"):
        try:
            options[name] = parse_pairs(options.get(name, {}))
        except ValueError as error:
            raise UsageError(f'--{name}: {error}, but it is "{options[name]}".') from None
    if isinstance(options["columns"], Mapping):
        options["columns"] = {ours.lower(): str(theirs) for ours, theirs in options["columns"].items()}
    options["spam_labels"] = parse_list(options.get("spam_labels", settings.spam_labels))
    options |= {name: str(options[name]) for name in ("followers_of", "followed_by", "owner") if name in options}
    for name in ("format", "edges", "dates"):
        if isinstance(options.get(name), str):
            options[name] = options[name].lower().replace("_", "-").replace(" ", "")
    try:
        return check_options(msgspec.convert({"erase_deleted": settings.erase_deleted, **options}, ReadOptions))
    except msgspec.ValidationError as error:
        raise UsageError(f"An option is wrong: {error}.") from None


def topic_options(settings: Settings, topic: str | None) -> ReadOptions:
    """Return the options with which the settings say to read a Kafka topic."""
    name, columns = settings.topic_formats.get(topic or ""), settings.field_maps.get(topic or "")
    given = {"format": name or (columns and "mapped"), "columns": columns, "values": settings.field_values}
    try:
        return check_options(read_options(settings, given), message_format_names())
    except UsageError as error:
        raise EnwalkError(f"The settings for the topic {topic} are wrong. {error}") from None


def recognise(
    open_store: Callable[[], Store], settings: Settings, files: Iterable[FilePath], given: Mapping[str, Any]
) -> Inputs:
    """Find each file's format. The store is opened only if an option needs it, so that a wrong call creates none."""

    def stored_authors() -> pl.Series:
        if settings.store == "sqlite" and not settings.home.exists():
            return pl.Series(dtype=pl.String)
        accounts = GraphReader(open_store()).accounts
        return accounts.ids.filter(accounts.state["tweets"] > 0)

    return Inputs(files, read_options(settings, given), stored_authors)


def ingest(store: Store | None, settings: Settings, inputs: Inputs, progress: OnStage = ignore_stage) -> IngestSummary:
    """Store the events of these inputs, and leave nothing stale. With no store, only check them."""
    in_force = lists.in_force(store, settings) if store else lists.configured(settings)
    files = {each: FileSummary(str(each.source), each.format, each.columns) for each in inputs.files}
    undated_labels = [Batch().labels]

    def batches() -> Iterator[Batch]:
        for source, events in inputs.read(progress(f"Reading {inputs.title}", inputs.size)):
            batch = check_events(events, in_force)
            files[source].add(events, batch)
            undated_labels.append(batch.labels.filter(pl.col("time").is_null(), pl.col("label") != "unknown").unique())
            yield batch

    if store:
        summary = load_batches(store, batches())
        catch_up(store, progress)
    else:
        summary = IngestSummary()
        for batch in batches():
            summary.add(IngestSummary.from_batch(batch, dropped=0))
    for each in inputs.files:
        files[each].ignored = each.ignored
    summary.files = list(files.values())
    summary.notes = inputs.notes() + _conflicts(pl.concat(undated_labels))
    return summary


def require_stored(summary: IngestSummary) -> None:
    """Fail if every line of some file was rejected."""
    for file in summary.files:
        if (first := file.first_reject) and not file.events.total() and not file.passed:
            raise EnwalkError(f"No line of {file.name} could be stored; line {first.position}: {first.reason}.")


def replay_rejects(store: Store, settings: Settings, discard: bool, progress: OnStage) -> IngestSummary:
    """Read the stored rejects again, and leave nothing stale."""
    summary = replay(store, lists.in_force(store, settings), discard, cache(partial(topic_options, settings)))
    catch_up(store, progress)
    return summary


def catch_up(store: Store, progress: OnStage) -> None:
    """Bring the marks of stored tweets and the dynamics of all edges up to date."""
    lists.remark(store, progress)
    stale, _ = store.read(lambda tx: tx.staleness())
    with Refresher(store, RefreshLimits(write_edges=20_000)) as refresher:
        refresher.refresh_all((progress if stale else ignore_stage)("Refreshing edges", stale))


def has_unfinished_erasure(tx: Transaction) -> bool:
    """Return whether an erased account may still stand anywhere."""
    return not UNFINISHED.is_empty(tx) or NEEDS_SCRUB.get(tx) is not None


def read_all(settings: Settings, files: Iterable[FilePath], given: Mapping[str, Any]) -> Batch:
    """Return all the events of these files, for an evaluation. A reject would falsify that, and so is an error."""
    configured = lists.configured(settings)
    parts = Inputs(files, read_options(settings, given)).read()
    batch = Batch.concat([Batch(), *(check_events(events, configured) for _, events in parts)])
    for reject in batch.rejects:
        raise EnwalkError(f"{reject.location}: {reject.reason}.")
    return batch


def _conflicts(undated: pl.DataFrame) -> list[str]:
    """Point out the accounts that have both labels with no time to choose by, as when each post has its own label."""
    accounts = undated.select("account", "label").unique()["account"]
    both = accounts.filter(accounts.is_duplicated()).unique().sort()
    if both.is_empty():
        return []
    return [
        f"Accounts labelled both spammer and genuine, with no time: {len(both):,}, such as {both[0]}. "
        "Such a tie goes to genuine."
    ]
