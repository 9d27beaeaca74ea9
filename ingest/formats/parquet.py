"""Read a table in Parquet, a slice at a time, and only the columns that are used."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import polars as pl
from msgspec import structs

from graphstore.batch import Reject
from graphstore.runtime.errors import EnwalkError
from graphstore.runtime.progress import OnProgress
from ingest import events, ids
from ingest.files.headers import Header
from ingest.files.sources import Source, Unrecognised
from ingest.formats import shapes, table
from ingest.formats.options import ReadOptions

MAGIC = b"PAR1"
_SLICE_ROWS = 100_000


def find_header(source: Source, options: ReadOptions) -> Header:
    """Return the file's columns as a header, and refuse the file if they are not those of events."""
    with _scan(source) as frame:
        names = list(_leaf_columns(frame))
    titles = Header([name.strip() for name in names])
    if header := titles.match(shapes.candidates(options.columns), options.columns):
        return header
    if header := titles.match(shapes.UNDIRECTED):
        raise shapes.undirected_error(str(source), header)
    found = f'found "{",".join(names)[:200]}"'
    raise Unrecognised(f"{source}: expected the columns {table.EXPECTED}, but {found}. Map them with --columns.")


def read(source: Source, header: Header, options: ReadOptions, advance: OnProgress) -> Iterator[events.RawEvents]:
    """Yield the events in the file. Its rows are numbered from 1."""
    id_columns = ids.IdColumns()
    with _scan(source) as frame:
        total, leaves = frame.select(pl.len()).collect().item(), list(_leaf_columns(frame).values())
        used = frame.select(_as_text(*leaves[at]).alias(name) for name, at in header.columns.items())
        # Slices are taken since a streaming scan reads ahead of its consumer, and keeps the whole file mapped.
        for start in range(0, total, _SLICE_ROWS):
            cells = used.slice(start, _SLICE_ROWS).collect().with_row_index("row", start + 1).cast({"row": pl.Int64})
            advance(source.size * len(cells) // total)
            cells = cells.filter(~pl.all_horizontal(pl.exclude("row").is_null()))
            yield table.to_events(cells, header.shape, options, partial(_reject, cells, source, options), id_columns)


@contextmanager
def _scan(source: Source) -> Iterator[pl.LazyFrame]:
    """Open the file lazily, and report any failure to read it as damage."""
    try:
        yield pl.scan_parquet(source.disk_path.absolute(), glob=False, hive_partitioning=False, low_memory=True)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise EnwalkError(f"{source} cannot be read as Parquet: {str(error).partition(chr(10))[0]}.") from error


def _leaf_columns(frame: pl.LazyFrame) -> dict[str, tuple[pl.Expr, pl.DataType]]:
    """Return each column with its type. A column within a struct is named by its path, such as user.id."""

    def leaves(name: str, column: pl.Expr, dtype: pl.DataType) -> Iterator[tuple[str, tuple[pl.Expr, pl.DataType]]]:
        if isinstance(dtype, pl.Struct):
            for field, inner in pl.Schema(dtype.to_schema()).items():
                yield from leaves(f"{name}.{field}", column.struct.field(field), inner)
        else:
            yield name, (column, dtype)

    schema = frame.collect_schema()
    return dict(leaf for at, (name, dtype) in enumerate(schema.items()) for leaf in leaves(name, pl.nth(at), dtype))


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Return a typed column as the text that a CSV file would hold, with times in UTC."""
    if isinstance(dtype, pl.List):
        return column.cast(pl.List(pl.String)).list.join(" ")
    if isinstance(dtype, pl.Datetime):
        return column.dt.epoch("us").cast(pl.Datetime("us")).dt.to_string("%Y-%m-%dT%H:%M:%S%.f")
    if dtype.is_float():  # Integers become floats in a column with gaps, and past 2⁵³ they are rounded.
        integer = column.cast(pl.Int64, strict=False)
        exact = pl.when(column == integer, column.abs() < 2**53).then(integer.cast(pl.String))
        return exact.otherwise(column.fill_nan(None).cast(pl.String))
    return column.cast(pl.String)


def _reject(cells: pl.DataFrame, source: Source, options: ReadOptions, row: int, reason: str) -> Reject:
    """Return a reject that holds the row as CSV, which a replay reads as it reads any table's row."""
    used = cells.slice(cells["row"].search_sorted(row), 1).drop("row")
    payload = used.write_csv(include_header=False).rstrip("\n").encode()
    stored_options = structs.replace(options, columns={name: name for name in used.columns}, unquoted=False)
    return Reject(source.full_name, row, reason, payload, ",".join(used.columns), stored_options.to_json())
