"""Which columns of a table are read, what becomes of their labels and ids, and how the others are named."""

import io
import json

import polars as pl
import pytest

import enwalk
from graphstore.runtime.errors import EnwalkError
from ingest.edge_lists import read_edges, read_ids
from ingest.files import sources
from tests.support.events import accounts, follow, follows, tweet
from tests.support.platforms import ISO_TIME, TIME_US, json_lines


def labels(batch):
    return batch.labels["account", "label"].rows()


def pairs(batch):
    return batch.follows["follower", "followed"].rows()


@pytest.mark.parametrize(
    "header",
    [
        "id,account,created_at,text",
        "tweet_id,user_id,created_at,text",
        "Post ID,Author ID,Timestamp,Content",
        "statusId,screenName,created,fullText",
    ],
)
def test_the_usual_names_of_a_posts_columns_are_known(checked_file, header):
    found = checked_file(f"{header}\n7,ann,{ISO_TIME},Hi\n")
    assert found.tweets["id", "account", "time", "text"].rows() == [("7", "ann", TIME_US, "Hi")]


def test_the_usual_names_of_other_tables_are_known(checked_file):
    follow = checked_file(f"followee_id,follower_id,created_at\n1,2,{ISO_TIME}\n").follows
    assert follow["follower", "followed", "time"].rows() == [("2", "1", TIME_US)]
    profile = checked_file(f"id,username,created_at,followers_count,following_count\n1,ann,{ISO_TIME},3,4\n").profiles
    assert profile.rows() == [("1", None, "ann", 3, 4, TIME_US)]
    assert labels(checked_file("id,user_id,label\n9,1,bot\n")) == [("1", "spammer")]


def test_a_name_that_means_something_else_in_its_table_is_not_taken(checked_file):
    assert pairs(checked_file("user_id,follower,following\n1,20,30\n")) == []
    with pytest.raises(EnwalkError, match="--columns"):
        checked_file("id,text,label\n1,Hi,spam\n")


def test_the_summary_names_what_was_ignored(run, save):
    for name in "ab":
        save(f"in/{name}.csv", ",id,account,text,Lang,likes,\n0,1,ann,Hi,en,3,\n")
    save(
        "in/c.jsonl",
        json_lines(*[follow("a", "b")] * 500, follow("a", "c", created_at=ISO_TIME), tweet("a", "1", label="spam")),
    )
    pl.DataFrame({"follower": ["a"], "followed": ["b"], "weight": [1]}).write_parquet(table := io.BytesIO())
    save("in/d", table.getvalue())
    assert run("ingest", "in").stderr.splitlines()[-3:] == [
        "in/a.csv and 1 more: ignored the columns number 1 (no title), Lang, likes.",
        "in/c.jsonl: ignored the fields created_at, label (outside events of the type label).",
        "in/d: ignored the column weight.",
    ]


def test_events_with_any_number_of_odd_fields_are_read(project, save):
    many = [follow("a", f"b{number}", **{f"field{number}": 1}) for number in range(70)]
    for events in (many, [follow("a", "b", **{'"': 1}), *many]):
        summary = project.ingest(save("file", json_lines(*events)))
        assert (summary.stored, len(summary.files[0].ignored) > 0) == (len(events), True)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("id,account,text,label\n1,a,x,spammer\n2,b,y,Ham\n3,c,z,\n", {}),
        ("id,user_id,text,created_at,label\n1,a,x,,1.0\n2,b,y,,0.0\n3,c,z,,nan\n", {"values": {"1": "spammer", "0": "genuine"}}),
        ("id,account,text,kind\n1,a,x,bot\n2,b,y,human\n3,c,z,?\n", {"columns": {"label": "kind"}, "values": {"?": "skip"}}),
        ("type,account,target,id,label\ntweet,a,,1,spam\ntweet,b,,2,ham\ntweet,c,,3,\n", {}),
        (
            json_lines(*({"n": n, "by": by, "text": "x", "is": it} for n, by, it in zip("123", "abc", ["bot", "human", None], strict=True))),
            {"columns": {"id": "n", "account": "by", "text": "text", "label": "is"}},
        ),
    ],
)  # fmt: skip
def test_a_table_of_posts_may_hold_labels(checked_file, content, options):
    found = checked_file(content, **options)
    assert (len(found.tweets), labels(found), found.rejects) == (3, [("a", "spammer"), ("b", "genuine")], [])


def test_labels_beside_twitters_user_columns_are_kept(checked_file):
    found = checked_file(f"id,screen_name,followers_count,friends_count,created_at,label\n1,a,2,3,{ISO_TIME},bot\n")
    assert labels(found) == [("1", "spammer")]


def test_a_mapped_column_is_read_or_refused(project, save):
    project.ingest(save("posts", "id,account,text,fans\n1,ann,Hi,12\n"), columns="followers=fans")
    assert accounts(project.store)["ann"]["followers"] == 12
    with pytest.raises(EnwalkError, match="its events have no label"):
        project.ingest(save("follows", "follower,followed,kind\na,b,spam\n"), columns="label=kind")


def test_posts_of_one_account_with_both_labels_are_pointed_out(project, save):
    summary = project.ingest(save("posts", "id,account,text,label\n1,a,x,spam\n2,a,y,ham\n3,b,z,spam\n4,b,z,spam\n"))
    assert summary.notes == [
        "Accounts labelled both spammer and genuine, with no time: 1, such as a. Such a tie goes to genuine."
    ]


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("1.0", "0.0"), ("TRUE", "FALSE"), ("yes", "no"), (1, 0), (True, False)]
)
def test_ambiguous_labels_are_read_with_the_option_that_the_message_gives(project, save, yes, no):
    events = json_lines(*({"type": "label", "account": who, "label": it} for who, it in (("a", yes), ("b", no))))
    file = save("file", f"account,label\na,{yes}\nb,{no}\n" if isinstance(yes, str) else events)
    with pytest.raises(EnwalkError, match="--values") as refusal:
        project.ingest(file)
    project.ingest(file, values=str(refusal.value).partition("--values ")[2].split()[0])
    assert project.export("accounts")["account", "label"].rows() == [("a", "spammer"), ("b", "genuine")]


def test_ids_written_as_floats_are_mended_among_numbers_only(checked_file):
    assert pairs(checked_file("follower;followed\n1001.0;1002\n1003,00;1004.0\n")) == [
        ("1001", "1002"),
        ("1003", "1004"),
    ]
    assert pairs(checked_file("follower,followed\n2.0,ann\nbob,NA\n1e5,null\n")) == [
        ("2.0", "ann"),
        ("bob", "NA"),
        ("1e5", "null"),
    ]
    mapped = checked_file(json.dumps({"a": 1001.0, "b": "NA"}), columns={"follower": "a", "followed": "b"})
    assert pairs(mapped) == [("1001", "NA")]


@pytest.mark.parametrize("missing", ["NULL", "nan", "NA", "None", "\\N", "#N/A", "<NA>"])
def test_a_missing_id_among_numbers_is_rejected_and_a_replay_does_not_store_it(project, save, missing):
    summary = project.ingest(save("file", f"follower,followed\nann,1002\nbob,{missing}\n"))
    assert (summary.rejected, project.replay().stored, follows(project.store)) == (1, 0, [("ann", "1002")])


def test_a_column_is_known_to_hold_numbers_in_its_later_parts_too(checked_file, monkeypatch):
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 30)
    found = checked_file("id,account,text\n1,1001,x\n2,1002,x\n" + "3,NULL,x\n" * 20)
    assert (len(found.tweets), len(found.rejects)) == (2, 20)


ROUNDED = ["4.0211873355021E+017", "8.76543e+17", "8,76543E+17", "1.2E18", "1E+18", "4e17", "1168529001599533056.0", "1,234,567", "1.234.567"]  # fmt: skip


@pytest.mark.parametrize("id", ROUNDED)
def test_a_rounded_id_is_rejected_however_it_is_spelled(checked_file, project, save, id):
    found = checked_file(f"follower;followed\n{id};1002\n1001;1002\n")
    assert (pairs(found), ["may be rounded" in each.reason for each in found.rejects]) == ([("1001", "1002")], [True])
    with pytest.raises(EnwalkError, match=r"line 2: .*may be rounded"):
        project.label(label="spammer", file=save("bans", f'1001\n"{id}"\n'))
    assert project.status()["accounts"] == 0


def test_a_list_of_ids_is_mended_and_an_edge_list_is_not(save):
    assert read_ids(save("bans", "User ID,label\n1001.0,bot\n1002,spam\n"), "spammer").to_list() == ["1001", "1002"]
    for header in ("source,target", "follower,followed"):
        edges = read_edges(save("edges", f"{header}\n1001.0,NULL\n8.76543E+17,1002\n")).edges
        assert edges.rows() == [("1001.0", "NULL"), ("8.76543E+17", "1002")]


def test_mastodons_export_of_followed_accounts(project, save):
    rows = ["User@One.example,true", "@b@Bücher.example,true", "nodomain,true"]
    file = save("in/following_accounts.csv", "\n".join(["Account address,Show boosts", *rows]))
    save("in/muted_accounts.csv", "Account address,Hide notifications\nloud@one.example,true\n")
    with pytest.raises(EnwalkError, match="--followed-by ACCOUNT"):
        project.ingest(file)
    with pytest.raises(EnwalkError, match="user@domain"):
        project.ingest(file, followed_by="me", format="mastodon")
    assert (project.ingest("in", followed_by="@Me@Home.example").rejected, project.replay().rejected) == (1, 1)
    assert follows(project.store) == [
        ("me@home.example", each) for each in ("b@xn--bcher-kva.example", "user@one.example")
    ]


def test_a_lone_column_of_ids_is_a_list_if_its_owner_is_given(checked_file):
    assert pairs(checked_file("user_id\n1\n2\n", followers_of="Ann")) == [("1", "Ann"), ("2", "Ann")]


@pytest.mark.parametrize("directed", [False, True])
def test_embed_says_how_many_accounts_have_no_edge(project, save, caplog, directed):
    project.ingest(save("file", json_lines(follow("a", "b"), tweet("c", "1"), tweet("d", "1"))))
    enwalk.embed(project, directed=directed, dimensions=16)
    assert "2 of 4 accounts have no edge" in caplog.text
