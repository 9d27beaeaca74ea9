"""Files for the tests of ingest, and the short way to read one without a store."""

import io
import zipfile

import polars as pl
import xlsxwriter

from ingest.events import check_events
from ingest.formats.options import ReadOptions
from ingest.inputs import Inputs
from tests.support.events import LISTS

TABLE, PAIRS = b"follower,followed\n007,b\nb,c\n", [("007", "b"), ("b", "c")]


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(*sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "dd/mm/yy"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return buffer.getvalue()


def parquet(**columns):
    pl.DataFrame(columns).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def read_parts(path, options=None):
    """Recognise a file at once, and return an iterator over its raw events."""
    return (part for _, part in Inputs([path], options or ReadOptions()).read())


def checked(path):
    return [check_events(part, LISTS) for part in read_parts(path)]
