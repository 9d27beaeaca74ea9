"""How files and topics are to be read, from the user's options and the settings."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from enwalk.output.files import FilePath
from enwalk.settings import Settings
from enwalk.settings.fields import between_commas, paired
from graphstore.batch import Batch
from graphstore.runtime.errors import EnwalkError, UsageError
from graphstore.runtime.progress import OnStage
from ingest import formats
from ingest.content.checks import Lists
from ingest.events import check
from ingest.formats import ReadOptions
from ingest.inputs import Inputs
from ingest.loader import FileSummary, IngestSummary, load_batches

if TYPE_CHECKING:
    from enwalk.project import Enwalk

OPTIONS = ReadOptions.__struct_fields__


def options(settings: Settings, **given: Any) -> ReadOptions:
    """`columns` and `values` may be written as on the command line: "follower=from,followed=to"."""
    given = {name: value for name, value in given.items() if value is not None}
    for name in ("columns", "values"):
        try:
            given[name] = paired(given.get(name, {}))
        except ValueError as error:
            raise UsageError(f'--{name}: {error}, but it is "{given[name]}".') from None
    if isinstance(given["columns"], Mapping):
        given["columns"] = {ours.lower(): str(theirs) for ours, theirs in given["columns"].items()}
    given["spam_labels"] = between_commas(given.get("spam_labels", settings.spam_labels))
    given |= {name: str(given[name]) for name in ("followers_of", "followed_by", "owner") if name in given}
    for name in ("format", "edges", "dates"):
        if isinstance(given.get(name), str):
            given[name] = given[name].lower().replace("_", "-").replace(" ", "")
    try:
        return formats.checked(msgspec.convert({"erase_deleted": settings.erase_deleted, **given}, ReadOptions))
    except msgspec.ValidationError as error:
        raise UsageError(f"An option is wrong: {error}.") from None


def of_topic(settings: Settings, topic: str | None) -> ReadOptions:
    name, columns = settings.topic_formats.get(topic or ""), settings.field_maps.get(topic or "")
    try:
        found = options(settings, format=name or (columns and "mapped"), columns=columns, values=settings.field_values)
        return formats.checked(found, formats.OF_MESSAGES)
    except UsageError as error:
        raise EnwalkError(f"The settings for the topic {topic} are wrong. {error}") from None


def recognised(project: "Enwalk", files: Iterable[FilePath], given: Mapping[str, Any]) -> Inputs:
    def stored_authors() -> pl.Series:
        from graphstore.graph_reader import GraphReader

        if project.settings.store == "sqlite" and not project.settings.home.exists():
            return pl.Series(dtype=pl.String)
        accounts = GraphReader.take(project.store).accounts
        return accounts.ids.filter(accounts.state["tweets"] > 0)

    return Inputs(files, options(project.settings, **given), stored_authors)


def ingest(project: "Enwalk", inputs: Inputs, lists: Lists, stage: OnStage, dry_run: bool) -> IngestSummary:
    understood = {id(one): FileSummary(str(one.source), one.format, one.columns) for one in inputs.each}
    labels = [Batch().labels]

    def batches() -> Iterator[Batch]:
        for one, part in inputs.read(stage(f"Reading {inputs.title}", inputs.size)):
            batch = check(part, lists)
            understood[id(one)].add(part, batch)
            labels.append(batch.labels.filter(pl.col("time").is_null(), pl.col("label") != "unknown").unique())
            yield batch

    if dry_run:
        summary = IngestSummary()
        for batch in batches():
            summary.add(IngestSummary.of(batch, dropped=0))
    else:
        summary = load_batches(project.store, batches())
    for one in inputs.each:
        understood[id(one)].ignored = inputs.ignored(one)
    summary.files, summary.notes = list(understood.values()), inputs.notes() + _disputed(pl.concat(labels))
    return summary


def _disputed(undated: pl.DataFrame) -> list[str]:
    """Point out the accounts that have both labels with no time to choose by, as when each post has its own label."""
    accounts = undated.select("account", "label").unique()["account"]
    both = accounts.filter(accounts.is_duplicated()).unique().sort()
    if both.is_empty():
        return []
    return [
        f"Accounts labelled both spammer and genuine, with no time: {len(both):,}, such as {both[0]}. "
        "Such a tie goes to genuine."
    ]


def whole(settings: Settings, files: Iterable[FilePath], lists: Lists, **given: Any) -> Batch:
    """For an evaluation, which a rejected event would falsify."""
    parts = Inputs(files, options(settings, **given)).read()
    batch = Batch.concat([Batch(), *(check(part, lists) for _, part in parts)])
    for reject in batch.rejects:
        raise EnwalkError(f"{reject.place}: {reject.reason}.")
    return batch


def require_use(summary: IngestSummary) -> None:
    for file in summary.files:
        if file.first_reject and not file.events.total() and not file.passed:
            raise EnwalkError(
                f"No line of {file.name} could be stored; line {file.first_reject.position}: {file.first_reject.reason}."
            )
