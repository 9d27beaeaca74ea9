"""A table in Parquet, a part at a time, and only the columns that are used."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import polars as pl
from msgspec import structs

from graphstore.batch import Reject
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnProgress
from ingest.events import RawEvents
from ingest.files.sources import Source
from ingest.files.tables import Header
from ingest.formats import table
from ingest.formats.options import ReadOptions
from ingest.ids import IdColumns

_ROWS = 100_000


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1")


def columns(source: Source) -> dict[str, tuple[pl.Expr, pl.DataType]]:
    """A column within a struct is named by its path, such as user.id."""

    def leaves(name: str, column: pl.Expr, kind: pl.DataType) -> Iterator[tuple[str, tuple[pl.Expr, pl.DataType]]]:
        if isinstance(kind, pl.Struct):
            for field, inner in pl.Schema(kind.to_schema()).items():
                yield from leaves(f"{name}.{field}", column.struct.field(field), inner)
        else:
            yield name, (column, kind)

    with _damage(source):
        schema = _scan(source).collect_schema()
    return dict(leaf for at, (name, kind) in enumerate(schema.items()) for leaf in leaves(name, pl.nth(at), kind))


def read(source: Source, header: Header, options: ReadOptions, advance: OnProgress) -> Iterator[RawEvents]:
    every, id_columns = list(columns(source).values()), IdColumns()
    with _damage(source):
        total = _scan(source).select(pl.len()).collect().item()
        used = _scan(source).select(_as_text(*every[at]).alias(name) for name, at in header.columns.items())
        # Slices, since a streaming scan reads ahead of its consumer and keeps the whole file mapped.
        for start in range(0, total, _ROWS):
            cells = used.slice(start, _ROWS).collect().with_row_index("row", start + 1).cast({"row": pl.Int64})
            advance(source.size * len(cells) // total)
            cells = cells.filter(~pl.all_horizontal(pl.exclude("row").is_null()))
            reject = partial(_reject, cells, header, source, options)
            yield table.events(cells, header.shape, options, reject, id_columns)


def _scan(source: Source) -> pl.LazyFrame:
    return pl.scan_parquet(source.on_disk().absolute(), glob=False, hive_partitioning=False, low_memory=True)


def _as_text(column: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.List):
        return column.cast(pl.List(pl.String)).list.join(" ")
    if isinstance(kind, pl.Datetime):
        return (
            column.dt.cast_time_unit("us").cast(pl.Int64).cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
        )
    if kind.is_float():  # whole numbers become floats in a column with gaps, and past 2⁵³ they are rounded
        whole = column.cast(pl.Int64, strict=False)
        return (
            pl.when(column == whole, column.abs() < 2**53)
            .then(whole.cast(pl.String))
            .otherwise(column.fill_nan(None).cast(pl.String))
        )
    return column.cast(pl.String)


def _reject(cells: pl.DataFrame, header: Header, source: Source, options: ReadOptions, row: int, reason: str) -> Reject:
    """Kept as a row of text, which a replay reads as it does any table's."""
    used = cells.slice(cells["row"].search_sorted(row), 1).drop("row")
    payload = used.write_csv(include_header=False).rstrip("\n").encode()
    named = structs.replace(options, columns={name: name for name in used.columns}, unquoted=False)
    return Reject(source.place, row, reason, payload, ",".join(used.columns), named.kept())


@contextmanager
def _damage(source: Source) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise EnwalkError(f"{source} cannot be read as Parquet: {str(error).partition(chr(10))[0]}.") from error
