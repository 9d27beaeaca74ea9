"""A format that is entered in the registry is recognised, can be named, and has its rejects replayed."""

import json
from functools import partial

import polars as pl
import pytest

from graphstore.batch import Reject
from graphstore.runtime.errors import EnwalkError
from ingest import events
from ingest.events import RawEvents
from ingest.files.headers import find_header
from ingest.formats import registry, shapes, table
from ingest.formats.messages import read_messages
from ingest.formats.options import ReadOptions
from tests.support.events import follows
from tests.support.platforms import json_lines

PAST, FUTURE = "2020-01-01", "2100-01-01"


class Messages:
    @staticmethod
    def recognise(keys):
        return keys >= {"fan", "idol"}

    @staticmethod
    def read(message, collector):
        fields = json.loads(message)
        collector.follow(fields["fan"], fields["idol"], fields["on"])


class Lines:
    @staticmethod
    def recognise(head, options):
        return b" admires " in head.partition(b"\n")[0]

    @staticmethod
    def read(blocks, source, options):
        def reject(block, row, reason):
            return Reject(source, block.first + row, reason, block.lines[row], options=options.to_json())

        for block in blocks:
            lines, unreadable = block.decode()
            fields = pl.col("line").str.extract_groups(r"(?<account>\w+) admires (?<target>\w+) since (?<time>\S+)")
            found = lines.select("row", fields.struct.unnest(), type=pl.lit("follow"))
            yield RawEvents(found, partial(reject, block), unreadable)


class Table:
    @staticmethod
    def recognise(file):
        header = find_header(file.block, [shapes.FOLLOWS], {"follower": "fan", "followed": "idol", "time": "on"})
        return header and table.Table(header, file.options)


EXAMPLES = {
    "MESSAGE_FORMATS": (
        Messages,
        json_lines({"fan": "a", "idol": "b", "on": PAST}, {"fan": "c", "idol": "d", "on": FUTURE}),
    ),
    "LINE_FORMATS": (Lines, f"a admires b since {PAST}\nc admires d since {FUTURE}\n"),
    "TABLE_FORMATS": (Table, f"fan,idol,on\na,b,{PAST}\nc,d,{FUTURE}\n"),
}


@pytest.mark.parametrize("kind", EXAMPLES)
@pytest.mark.parametrize("named", [None, "fans"])
def test_a_new_format_needs_only_its_entry(project, save, monkeypatch, kind, named):
    format, content = EXAMPLES[kind]
    file = save("file", content)
    with pytest.raises(EnwalkError, match=r"expected|must be one of"):
        project.ingest(file, format=named)

    monkeypatch.setitem(getattr(registry, kind), "fans", format)
    summary = project.ingest(file, format=named)
    assert (summary.files[0].format, follows(project.store), summary.rejected) == ("fans", [("a", "b")], 1)

    monkeypatch.setattr(events, "DAY", 10**17)
    assert (project.replay().stored, follows(project.store)) == (1, [("a", "b"), ("c", "d")])


def test_a_new_message_format_is_recognised_in_a_stream_and_allowed_for_a_topic(monkeypatch):
    monkeypatch.setitem(registry.MESSAGE_FORMATS, "fans", Messages)
    part = read_messages([b'{"fan": "a", "idol": "b", "on": null}'], ReadOptions(), lambda index: ("topic", index))
    assert part.events["type", "account", "target"].rows() == [("follow", "a", "b")]
    assert registry.check_options(ReadOptions(format="fans"), registry.message_format_names()).format == "fans"


def test_a_wrong_name_gets_an_error_that_names_every_format(project, save):
    with pytest.raises(EnwalkError) as error:
        project.ingest(save("file", "follower,followed\na,b\n"), format="tabel")
    assert str(error.value) == (
        "The format must be one of events, mapped, atproto, jetstream, mastodon, twibot20, twitter-archive, "
        "twitter-v1, twitter-v2, table, cresci, twitter7, kwak, but it is 'tabel'."
    )


def test_a_plain_table_that_was_read_under_another_formats_name_is_replayed(project, save, monkeypatch):
    project.ingest(save("file", f"follower,followed,time\na,b,{PAST}\nc,d,{FUTURE}\n"), format="cresci")
    monkeypatch.setattr(events, "DAY", 10**17)
    assert project.replay().stored == 1
