"""Delimited text as people save it, with broken rows and stray quotation marks."""

import csv
import gzip
import io
import random

import pytest

from graphstore.batch import Batch
from graphstore.runtime.errors import EnwalkError
from ingest.events import check_events
from ingest.files import lines, sources
from ingest.loader import load
from tests.ingest.helpers import checked, read_parts
from tests.support.events import LISTS, follows, texts


def read(path):
    return Batch.concat([check_events(part, LISTS) for part in read_parts(path)])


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
def test_a_file_as_people_save_it_gives_the_same_follows(save, content):
    found = read(save("file", content))
    assert (found.follows["follower", "followed"].rows(), found.rejects) == ([("007", "NA"), ("b", "c")], [])


def test_counts_as_spreadsheets_write_them(save):
    found = read(save("file", "account;followers\na;1,200\nb;1.200\nc;1 200\nd;1200.0\ne;NULL\nf;1,5\ng;1,2E+03\n"))
    assert found.profiles["followers"].to_list() == [1200, 1200, 1200, 1200, None, 1200]
    assert [reject.position for reject in found.rejects] == [7]


def test_a_table_of_profiles_may_hold_labels_too(save):
    found = read(save("file", "account,label,followers\na,spammer,3\nb,,4\n"))
    assert (found.profiles["followers"].to_list(), found.labels["account", "label"].rows()) == (
        [3, 4],
        [("a", "spammer")],
    )


def test_broken_rows_are_rejected_with_their_lines_and_the_rest_is_kept(save):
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
    found = read(save("file", b"id,account,time,text\n" + b"\n".join([*rows, b'8,a,,"Hi" she said', b'9,a,,"end'])))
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
def test_whatever_a_csv_writer_wrote_is_read_back_across_block_ends(save, monkeypatch, seed):
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 97)
    rng, text = random.Random(seed), io.StringIO()
    posts = [(str(n), "a", "x" + "".join(rng.choices('ab,"\n é', k=rng.randrange(30))) + "x") for n in range(60)]
    csv.writer(text).writerows([("id", "account", "text"), *posts])
    found = read(save("file", text.getvalue()))
    assert (found.tweets["id", "account", "text"].rows(), found.rejects) == (posts, [])


def test_an_endless_line_is_rejected_without_being_held(save):
    found = read(save("file", b"follower,followed\na,b\n" + b"x" * 20_000_000 + b"\nc,d\n"))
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
def test_an_unreadable_file_is_refused_with_the_cause(save, content, cause):
    with pytest.raises(EnwalkError, match=cause):
        read_parts(save("file", content))


def test_a_gzip_file_cut_short_stores_its_whole_lines_and_then_fails(save, sqlite):
    full = gzip.compress(b"follower,followed\n" + b"".join(b"%d,target\n" % n for n in range(5000)))
    with pytest.raises(EnwalkError, match="unfinished gzip"):
        load(sqlite, read_parts(save("file", full[: len(full) // 2])), LISTS)
    assert len(follows(sqlite)) > 1000
    assert {followed for _, followed in follows(sqlite)} == {"target"}


def test_rows_are_told_from_prose_by_whether_their_ids_are_numbers(project, tmp_path):
    (tmp_path / "stray.csv").write_text('account,id,text\nann92,1,"An opening mark\nbob,2,hi\ncy,3,the end"\ndee,4,x\n')
    (tmp_path / "sound.csv").write_text('id,account,text\n1,ann,"Giveaway!\n1,000,000 coins free"\n2,bob,x\n')
    project.ingest(tmp_path / "stray.csv", tmp_path / "sound.csv")
    assert texts(project.store) == {
        ("dee", "4"): "x",
        ("ann", "1"): "Giveaway!\n1,000,000 coins free",
        ("bob", "2"): "x",
    }

    assert len(project.export("rejects")) == 1
    project.erase(["cy"])
    assert project.export("rejects").is_empty()


@pytest.mark.parametrize("separator", "\t,;")
def test_a_stray_quotation_mark_merges_no_rows(project, save, separator):
    posts = ['"An opening mark', "second", 'a closing one"', "fourth"]
    rows = [("id", "account", "email", "text"), *((str(n), f"a{n}", "hidden", text) for n, text in enumerate(posts))]
    file = save("file", "".join(separator.join(row) + "\n" for row in rows))
    (reject,) = project.ingest(file).first_rejects
    assert ("quotation mark" in reject.reason, "--unquoted" in reject.reason, b"hidden" in reject.payload) == (
        True,
        True,
        False,
    )
    assert (project.replay().stored, list(texts(project.store).values())) == (0, ["fourth"])
    project.ingest(file, unquoted=True)
    assert sorted(texts(project.store).values()) == sorted(posts)


@pytest.mark.parametrize("separator", "\t,")
def test_a_quoted_post_of_several_lines_stays_whole(checked_file, separator):
    text = "Dear all,\nred, green, and blue\n1, 2, 3, go\n\n\tindented"
    csv.writer(saved := io.StringIO(), delimiter=separator).writerows([("id", "account", "text"), (1, "a", text)])
    assert checked_file(saved.getvalue()).tweets["text"].to_list() == [text]


@pytest.mark.parametrize("below", ["Total,7\n", '\n"Grand Total:","7"\n,\n', "Sum,7\nAverage,3.5"])
def test_a_row_of_totals_is_no_account(save, below):
    found = checked(save("file", f"account,followers\nTotal,3\ntotal,4\n{below}"))
    assert [row for batch in found for row in batch.profiles["account", "followers"].rows()] == [("Total", 3), ("total", 4)]  # fmt: skip
