"""Folders, archives, joins and dry runs, through the public interface."""

import gzip
import io
import json
import random
import sys
from datetime import UTC, datetime

import pytest
from backports import zstd
from typer.testing import CliRunner

from enwalk.cli import app
from graphstore.runtime.errors import EnwalkError
from ingest.events import check_events
from ingest.files import sources
from ingest.formats.options import ReadOptions
from tests.ingest.helpers import PAIRS, TABLE, checked, parquet, read_parts, workbook, zipped
from tests.support import platforms as p
from tests.support.events import LISTS, follow, follows
from tests.support.platforms import json_lines

PACKED = {
    "zstd": zstd.compress(TABLE),
    "zip": zipped({"README": "Follows", "__MACOSX/._t": TABLE + b"x,y", "in/t.gz": gzip.compress(TABLE)}),
    "zip in zip": zipped({"t.zip": zipped({"t": TABLE})}),
    "xlsx": workbook([["Notes"]], [["Follows"], [], ["Follower", "Followed"], *PAIRS]),
    "parquet": parquet(followed=["b", "c"], follower=["007", "b"]),
    "gzipped parquet": gzip.compress(parquet(followed=["b", "c"], follower=["007", "b"])),
}


@pytest.mark.parametrize("packing", PACKED)
@pytest.mark.parametrize("piped", [False, True])
def test_however_a_table_is_packed_it_gives_the_same(save, monkeypatch, packing, piped):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PACKED[packing])))
    found = checked("-" if piped else save("file", PACKED[packing]))
    assert [pair for batch in found for pair in batch.follows["follower", "followed"].rows()] == PAIRS


def test_a_folder_and_a_pattern(project, save):
    save("dump/a/[1].csv", TABLE), save("dump/b/t.jsonl", json_lines(follow("c", "d")))
    save("dump/README.md", b"# A dump\n" + TABLE + b"x,y"), save("dump/.cache/old.csv", TABLE + b"x,y")
    assert project.ingest("dump/**/*.jsonl").stored == 1
    summary = project.ingest("dump")
    assert (follows(project.store), len(summary.notes)) == ([*PAIRS, ("c", "d")], 1)
    assert summary.notes[0] == "Passed over: dump/README.md is documentation."
    with pytest.raises(EnwalkError, match="No file matches"):
        project.ingest("dump/*.parquet")


def test_a_zipped_archive_finds_its_owner(project, save):
    parts = {"account": [{"account": {"accountId": "1"}}], "follower": [{"follower": {"accountId": "2"}}]}
    project.ingest(save("a.zip", zipped({f"data/{name}.js": p.archive_file(name, it) for name, it in parts.items()})))
    assert follows(project.store) == [("2", "1")]


def test_typed_cells_are_read_and_rounded_ids_are_rejected(save):
    day, exact = datetime(2024, 5, 31, 14, 30), "1168529001599533057"
    sheet = workbook([["account", "created", "followers"], [12, day, 3], [int(exact), day, 3], [exact, day, 3]])
    table = parquet(account=[12.0, float(exact)], created=[day.replace(tzinfo=UTC)] * 2, followers=[3, 3])
    for content, accounts in ((sheet, ["12", exact]), (table, ["12"])):
        (found,) = checked(save("file", content))
        assert found.profiles["account", "created", "followers"].rows() == [(id, p.TIME_US, 3) for id in accounts]
        assert ["may be rounded" in reject.reason for reject in found.rejects] == [True]


def test_parquet_holds_events_of_all_types_with_their_lists(project, save):
    columns = {"kind": ["tweet", "follow"], "by": [{"id": 1}] * 2, "id": [5, None], "target": [None, 2]}
    file = save("file", parquet(**columns, hashtags=[["a", "b"], None]))
    project.ingest(file, columns="type=kind,account=by.id")
    assert (follows(project.store), project.export("accounts")["hashtags"].to_list()) == ([("1", "2")], [2, 0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"Obj\x01\x04\x14avro.codec", "Avro and Protobuf are not read"),
        (zipped({"a": zipped({"b": zipped({"t": TABLE})})}), "within 2 other zip files"),
        (zipped({"t": TABLE})[:-9], "unfinished zip"),
        (zipped({"t": TABLE + b"a,b\n" * 10**6}), "over 200 times"),
        (zstd.compress(TABLE + b"a,b\n" * 2 * 10**6), "over 200 times"),
        (PACKED["parquet"][:-9], "cannot be read as Parquet"),
        (workbook([["a"] * 600, *[[]] * 10**5, ["a"]]), "over 50,000,000 cells"),
        (b'[{"type": "erase", "account": "a"}, {"text": "' + b"x" * 2**24 + b"x" * 2**22, "over 16 MiB"),
        (b'[{"type": "erase", "account": "a"}}, {"type": "erase"}]', "brackets do not match"),
        (b"1 2\n3 4\n", "--edges follower,followed"),
        (b"1 ann\n2 bob\n", "only with an edge list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_past_a_limit_or_damaged_is_refused_with_the_cause(save, monkeypatch, content, cause):
    monkeypatch.setattr(sources, "_FREE_BYTES", 2**20)
    with pytest.raises(EnwalkError, match=cause):
        checked(save("file", content))


@pytest.mark.parametrize("pruned", [False, True])
@pytest.mark.parametrize("tweets_before", [False, True])
def test_the_kwak_graph_is_joined_to_twitter7_in_any_order(project, save, pruned, tweets_before):
    tweets = save("tweets", "".join(p.twitter7(handle, "Hi") for handle in ("Ann", "bob", "unnamed", "4")))
    given = [save("edges", "1\t2\n2  \t3\n4\t1\n5\n"), save("names", "1 aNN\n2 Bob\n3 silent\n")]
    if tweets_before:
        project.ingest(tweets)
    summary = project.ingest(*given, *[tweets] * (not tweets_before), format="kwak", only_with_tweets=pruned)
    others = [] if pruned else [("ann", "id:4"), ("silent", "bob")]
    assert (follows(project.store), summary.rejected) == (sorted([("bob", "ann"), *others]), 1)
    assert "2 of the 4 accounts with tweets (50.0%). 1 of 3 follows" in summary.notes[0]


VALID_FILES = [
    json_lines(p.v1_tweet("1", "2", "RT @a: b", retweeted_status=p.v1_tweet("3", "4", "b")), {"friends": [1]}),
    json_lines({"data": [p.v2_tweet("1", "2", "a")], "includes": {"users": [p.v2_user("1")]}}),
    p.archive_file("account", [{"account": {"accountId": "1"}}, p.archive_tweet("1", "a")]),
    json.dumps([p.twibot_user("1", ["a"], ["2"], label="1")], indent=1),
    json_lines(p.commit("a", "app.bsky.feed.post", "k", {"text": "a"}), p.commit("a", "app.bsky.graph.follow", "k", version=2)),
    json_lines({"labels": [p.atproto_label("did:a", "spam", exp=p.ISO_TIME)]}),
    f"event: update\ndata: {json.dumps(p.status('a@é.test', '1', '<a href=x>#a</a>'))}\n\n",
    "3\n" + p.twitter7("a", "b\nc") * 3,
    f'id,screen_name,followers_count,friends_count,created_at,email\n1,"a",2,3,{p.ISO_TIME},b\nTotal,,2,3\n',
    "1\t2\n3 4\n",
]  # fmt: skip


def mutated(content, rng):
    content = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(rng.randrange(1, 4)):
        at, junk = (
            rng.randrange(len(content)),
            [b"", b"\n", b"\xff", b"\0", b'"', b"[", b"}", b",", b"\\", b"9" * 30],
        )
        content[at : at + rng.choice([0, 1, 1, 9])] = rng.choice(junk)
    return bytes(content)


@pytest.mark.parametrize("kind", range(len(VALID_FILES) + len(PACKED)))
def test_a_damaged_file_gives_events_and_rejects_or_a_clear_error(save, kind):
    rng, outcomes = random.Random(kind), []
    for _ in range(12):
        file = save("file", mutated([*VALID_FILES, *PACKED.values()][kind], rng))
        try:
            found = [check_events(part, LISTS) for part in read_parts(file, ReadOptions(edges="follower,followed"))]
            outcomes += [reject.reason for batch in found for reject in batch.rejects] + ["read"]
        except EnwalkError as error:
            outcomes.append(str(error))
    assert all(outcome and "Traceback" not in outcome for outcome in outcomes)


def test_a_dry_run_shows_what_was_understood_and_leaves_no_store(save, tmp_path):
    post = p.commit("did:a", "app.bsky.feed.post", "k", {"text": "Red\x1b[31m\x9b"})
    file = save("file", json_lines(post, p.commit("did:a", "app.bsky.feed.like", "k")))
    shown = CliRunner().invoke(app, ["ingest", "--dry-run", str(file)]).output
    for expected in ("file: jetstream", "1 tweet; 0 rejected", '"account":"did:a"', "1 × app.bsky.feed.like"):
        assert expected in shown
    assert ("\x1b" in shown, "\x9b" in shown, (tmp_path / "home").exists()) == (False, False, False)


def test_status_points_out_a_graph_with_no_edges(project, save):
    project.ingest(save("posts", json_lines(p.status("ann", "1", "Hi"))))
    assert "no edges" in CliRunner().invoke(app, ["status"]).output
    project.ingest(save("follows", TABLE))
    assert "no edges" not in CliRunner().invoke(app, ["status"]).output


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "Avro"}, "Avro and Protobuf"),
        ({"format": "jetstream"}, "expected JSON in the format jetstream"),
        ({"columns": "from"}, "expected pairs"),
        ({"columns": "from=follower"}, "left side"),
        ({"followers_of": "a", "followed_by": "b"}, "only one of"),
        ({"formt": "table"}, "did you mean format"),
    ],
)
def test_a_wrong_option_is_refused(project, save, options, cause):
    with pytest.raises(EnwalkError, match=cause):
        project.ingest(save("file", TABLE), **options)
