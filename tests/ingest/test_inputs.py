"""Folders, archives and layouts; joins, dry runs and rejects: through the public interface."""

import gzip
import io
import json
import random
import sys
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter
from backports import zstd
from typer.testing import CliRunner

from enwalk.cli import app
from graphstore.runtime.errors import EnwalkError
from ingest import events, formats, inputs
from ingest.events import check
from ingest.files import json_files, scrubbing, sources
from tests.support import platforms as p
from tests.support.events import LISTS, follow, follows, texts
from tests.support.platforms import json_lines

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


def checked(path):
    return [check(part, LISTS) for part in inputs.read(path)]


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


@pytest.mark.parametrize("below", ["Total,7\n", '\n"Grand Total:","7"\n,\n', "Sum,7\nAverage,3.5"])
def test_a_row_of_totals_is_no_account(save, below):
    found = checked(save("file", f"account,followers\nTotal,3\ntotal,4\n{below}"))
    assert [row for batch in found for row in batch.profiles["account", "followers"].rows()] == [("Total", 3), ("total", 4)]  # fmt: skip


LAYOUTS = {
    "array": json.dumps,
    "indented array": lambda values: json.dumps(values, indent=2),
    "indented values": lambda values: "".join(json.dumps(value, indent=1) for value in values),
    "element a line": lambda values: "[\n" + ",\n".join(map(json.dumps, values)) + "\n]",
    "array a line": lambda values: json_lines(*(values[at : at + 3] for at in range(0, len(values), 3))),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(3))
def test_any_layout_of_json_is_split_into_the_values_that_were_written(layout, seed):
    chance = random.Random(seed)

    def value(depth):
        text = "".join(chance.choices('a{}[]"\\,\n é', k=chance.randrange(8)))
        return {text: [value(depth - 1) for _ in range(chance.randrange(3))] if depth else text}

    values = [value(3) for _ in range(20)]
    text, size = LAYOUTS[layout](values).encode(), chance.randrange(1, 200)
    found = list(json_files.splitter(text, "file")(text[at : at + size] for at in range(0, len(text), size)))
    assert [json.loads(value) for messages in found for value in messages.values] == values
    for messages in found:
        for value, line in zip(messages.values, messages.lines, strict=True):
            assert value.splitlines()[0] in text.splitlines()[line - 1]


@pytest.mark.parametrize(
    ("layout", "line"), [("element a line", 3), ("indented array", 9), ("indented values", 3), ("array a line", 1)]
)
def test_a_line_cut_short_spoils_only_its_own_value(save, layout, line):
    lines = LAYOUTS[layout]([follow(f"u{number}", "x") for number in range(9)]).split("\n")
    lines[line - 1] = lines[line - 1][:-3]
    found = checked(save("file", "\n".join(lines)))
    assert sum(len(batch.follows) for batch in found) == (6 if layout == "array a line" else 8)
    assert sum(len(batch.rejects) for batch in found) == 1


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


def test_rejects_of_every_kind_are_replayed_once_their_time_has_come(project, save, monkeypatch):
    soon = "2100-01-01T00:00:00Z"
    save("in/v1", json_lines(p.v1_tweet("1", "1", "v1", created_at=soon)))
    save("in/twitter7", p.twitter7("ann", "snap", soon))
    save("in/cresci", f"id,user_id,text,created_at\n1,2,cresci,{soon}\n")
    save("own/table", f"n,who,body,at\n1,3,table,{soon}\n")
    save("own/json", json_lines({"n": 1, "who": 4, "body": "json", "at": soon}))
    save("own/parquet", parquet(n=[1], who=[5], body=['"parquet",\n2'], at=[soon]))
    save("own/xlsx", workbook([["n", "who", "body", "at"], [1, 6, "xlsx", soon]]))
    for folder, options in (("in", {}), ("own", {"columns": "id=n,account=who,text=body,time=at"})):
        with pytest.raises(EnwalkError, match="over a day in the future"):
            project.ingest(folder, **options)
    before = project.export("rejects")
    assert (project.replay().stored, project.export("rejects").equals(before), len(before)) == (0, True, 8)

    monkeypatch.setattr(events, "DAY", 10**17)
    assert (project.replay().stored, project.status()["rejected"]) == (8, 0)
    assert set(texts(project.store).values()) == {
        "v1",
        "snap",
        "cresci",
        "table",
        "json",
        '"parquet",\n2',
        "xlsx",
    }


def test_no_reject_holds_a_private_address(project, save):
    secrets = {"email": "ann@mail.test", "phoneNumber": "5551234567", "ip": "192.0.2.7", "seen_at": "2001:db8::7"}
    view = {**secrets, "ips": [{"ip": "192.0.2.7"}], "account": p.mastodon_account("ann")}
    hook = {"event": "account.created", "created_at": p.ISO_TIME, "object": view}
    cut = json.dumps(hook)[: json.dumps(hook).index("mail.test") + 6]
    wrong = [hook | {"created_at": "soon"}, hook | {"object": view | {"id": []}}]
    save("in/hooks", json_lines(hook, *wrong) + cut + "\n" + json.dumps(hook)[:-9])
    save("in/ours", json_lines(follow("a", "b"), follow("a", "a") | secrets))
    save("in/account.js", p.archive_file("account", [{"account": {"accountId": "1"}}, {"account": secrets}]))
    cells = ",".join(secrets.values())
    save(
        "in/users",
        f'account,followers,{",".join(secrets)}\na,1,{cells}\nb,x,{cells}\nc,d,1,{cells}\n"e,1,{cells}\nf,{cells}\n',
    )
    assert project.ingest("in").rejected == 10
    kept = project.export("rejects").write_csv()
    assert [secret for secret in (*secrets.values(), "ann@m") if secret in kept] == []
    assert project.replay().stored == 0


def test_what_a_replay_would_store_is_not_scrubbed():
    message = json.dumps({"acct": "a@b.test", "text": "192.0.2.7", "at": "Fri May 31 14:30:00 +1000 2024"}).encode()
    assert scrubbing.scrubbed(message, {"acct", "text"}) == message


SOUND = [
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


def mutated(content, chance):
    content = bytearray(content if isinstance(content, bytes) else content.encode())
    for _ in range(chance.randrange(1, 4)):
        at, junk = (
            chance.randrange(len(content)),
            [b"", b"\n", b"\xff", b"\0", b'"', b"[", b"}", b",", b"\\", b"9" * 30],
        )
        content[at : at + chance.choice([0, 1, 1, 9])] = chance.choice(junk)
    return bytes(content)


@pytest.mark.parametrize("kind", range(len(SOUND) + len(PACKED)))
def test_a_damaged_file_gives_events_and_rejects_or_a_clear_error(save, kind):
    chance, outcomes = random.Random(kind), []
    for _ in range(12):
        file = save("file", mutated([*SOUND, *PACKED.values()][kind], chance))
        try:
            found = [check(part, LISTS) for part in inputs.read(file, formats.ReadOptions(edges="follower,followed"))]
            outcomes += [reject.reason for batch in found for reject in batch.rejects] + ["read"]
        except EnwalkError as error:
            outcomes.append(str(error))
    assert all(outcome and "Traceback" not in outcome for outcome in outcomes)


@pytest.mark.parametrize("cut", ["{", '{"urls": [', '{"type": "fol', 'low"}'])
def test_a_first_line_cut_short_is_rejected_alone(save, cut):
    (found,) = checked(save("file", f"{cut}\n" + json_lines(follow("a", "b"), follow("b", "c"))))
    assert (len(found.follows), [reject.position for reject in found.rejects]) == (2, [1])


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


def test_the_help_names_every_format():
    shown = "".join(CliRunner().invoke(app, ["ingest", "--help"]).output.split())
    assert [name for name in formats.NAMES if name not in shown] == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"format": "Avro"}, "Avro and Protobuf"),
        ({"format": "jetstream"}, "expected JSON in the format jetstream"),
        ({"columns": "from"}, "expected pairs"),
        ({"columns": "from=follower"}, "left side"),
        ({"followers_of": "a", "followed_by": "b"}, "only one of"),
        ({"formt": "table"}, "unknown field `formt`"),
    ],
)
def test_a_wrong_option_is_refused(project, save, options, cause):
    with pytest.raises(EnwalkError, match=cause):
        project.ingest(save("file", TABLE), **options)
