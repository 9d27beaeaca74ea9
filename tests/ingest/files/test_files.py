import csv
import gzip
import io
import random

import pytest

from graphstore.batch import Batch
from graphstore.runtime.errors import EnwalkError
from ingest import inputs
from ingest.edge_lists import read_edges, read_ids
from ingest.events import check
from ingest.files import lines, sources
from ingest.loader import load
from tests.support.events import LISTS, follows


@pytest.fixture
def saved(tmp_path):
    def saved(content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "file"

    return saved


def read(path):
    return Batch.concat([check(part, LISTS) for part in inputs.read(path)])


@pytest.mark.parametrize(
    "content",
    [
        "follower,followed\n007,NA\nb,c\n",
        "\ufeffFollower;FOLLOWED\r\n007;NA\r\n;\r\n\r\nb;c",
        "follower\tfollowed\r007\tNA\rb\tc\r",
        'Follows, by follower\n\n"note","followed","follower",\n"x,y","NA","007",\n,c,b,\n',
        "sep=|\nfollower | followed\n 007 | NA \nfollower | followed\nb | c\n",
        'follower, followed\n"007" , "NA" \nb, c\n',
        '\n{"type":"follow","account":"007","target":"NA"}\r\n\n{"type":"Follow","account":"b","target":"c"}',
        gzip.compress(b"follower,followed\n007,NA\nb,c\n", mtime=0),  # or else its id differs between workers
    ],
)
def test_a_file_as_people_save_it_gives_the_same_follows(saved, content):
    found = read(saved(content))
    assert (found.follows["follower", "followed"].rows(), found.rejects) == ([("007", "NA"), ("b", "c")], [])


def test_counts_as_spreadsheets_write_them(saved):
    found = read(saved("account;followers\na;1,200\nb;1.200\nc;1 200\nd;1200.0\ne;NULL\nf;1,5\ng;1,2E+03\n"))
    assert found.profiles["followers"].to_list() == [1200, 1200, 1200, 1200, None, 1200]
    assert [reject.position for reject in found.rejects] == [7]


def test_a_table_of_profiles_may_hold_labels_too(saved):
    found = read(saved("account,label,followers\na,spammer,3\nb,,4\n"))
    assert (found.profiles["followers"].to_list(), found.labels["account", "label"].rows()) == (
        [3, 4],
        [("a", "spammer")],
    )


def test_broken_rows_are_rejected_with_their_lines_and_the_rest_is_kept(saved):
    rows = [
        b"1,a,,fine",
        b'2,a,,"cut sho',
        b'3,a,,"two',
        b'lines"',
        b"4,a",
        b"5,a,,x,extra",
        b"6,a,,\xff",
        b'7,a,,"ok"',
    ]
    found = read(saved(b"id,account,time,text\n" + b"\n".join([*rows, b'8,a,,"Hi" she said', b'9,a,,"end'])))
    assert found.tweets["id", "text"].rows() == [
        ("1", "fine"),
        ("3", "two\nlines"),
        ("7", "ok"),
        ("8", '"Hi" she said'),
    ]
    assert [(reject.position, reject.payload) for reject in found.rejects] == [
        (3, rows[1]),
        (6, rows[4]),
        (7, rows[5]),
        (8, rows[6]),
        (11, b'9,a,,"end'),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_whatever_a_csv_writer_wrote_is_read_back_across_block_ends(saved, monkeypatch, seed):
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 97)
    chance, text = random.Random(seed), io.StringIO()
    posts = [(str(n), "a", "x" + "".join(chance.choices('ab,"\n é', k=chance.randrange(30))) + "x") for n in range(60)]
    csv.writer(text).writerows([("id", "account", "text"), *posts])
    found = read(saved(text.getvalue()))
    assert (found.tweets["id", "account", "text"].rows(), found.rejects) == (posts, [])


def test_an_endless_line_is_rejected_without_being_held(saved):
    found = read(saved(b"follower,followed\na,b\n" + b"x" * 20_000_000 + b"\nc,d\n"))
    assert len(found.follows) == 2
    assert [(r.position, r.reason, len(r.payload)) for r in found.rejects] == [(3, lines.TOO_LONG, 2**20 + 1)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("from;to;since\n1;2;3\n", 'line 1: expected .*follower,followed.* but found "from;to;since"'),
        (bytes(range(256)) * 4, "is not text"),
        ("source,target\na,b\n", "does not say who follows whom"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(saved, content, cause):
    with pytest.raises(EnwalkError, match=cause):
        inputs.read(saved(content))


def test_a_gzip_file_cut_short_stores_its_whole_lines_and_then_fails(saved, sqlite):
    whole = gzip.compress(b"follower,followed\n" + b"".join(b"%d,target\n" % n for n in range(5000)))
    with pytest.raises(EnwalkError, match="unfinished gzip"):
        load(sqlite, inputs.read(saved(whole[: len(whole) // 2])), LISTS)
    assert len(follows(sqlite)) > 1000
    assert {followed for _, followed in follows(sqlite)} == {"target"}


@pytest.mark.parametrize(
    "content", ["source,target,weight\n1,2,1.5\n", "Source;Target;Weight\n1;2;1,5\n", "# a graph\n1  2 1.5\n"]
)
def test_edge_lists(saved, content):
    assert read_edges(saved(content)).edges.rows() == [("1", "2", 1.5)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "no edges"),
        ("a,b,1\na,c,-1", 'line 3.*"-1"'),
        ("a,b,inf", "finite"),
        ("a,b,NaN", "finite"),
        ("a,,1", "target"),
    ],
)
def test_a_bad_edge_list_is_refused(saved, rows, cause):
    with pytest.raises(EnwalkError, match=cause):
        read_edges(saved("source,target,weight\n" + rows))


@pytest.mark.parametrize("content", ["007\n\nNA\r\n", "# banned\n007\nNA", "Account,why\n007,x\nNA,y\n"])
def test_lists_of_ids(saved, content):
    assert read_ids(saved(content), "spammer").to_list() == ["007", "NA"]


def test_a_table_of_mixed_labels_is_not_taken_for_a_ban_list(saved):
    with pytest.raises(EnwalkError, match=r"line 3.*enwalk ingest"):
        read_ids(saved("account,label\na,spammer\nb,genuine\n"), "spammer")
