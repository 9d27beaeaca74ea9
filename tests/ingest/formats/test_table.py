"""Which columns of a table are read, what becomes of their labels, and how the others are named."""

import io

import polars as pl
import pytest

from graphstore.runtime.errors import EnwalkError
from tests.support.events import accounts, follow, tweet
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
