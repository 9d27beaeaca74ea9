"""Edge lists for embeddings, and lists of ids, which are read whole."""

import pytest

import enwalk
from graphstore.runtime.errors import EnwalkError
from ingest.edge_lists import read_edges, read_ids
from tests.support.events import follow, tweet
from tests.support.platforms import json_lines


def test_a_list_of_ids_is_mended_and_an_edge_list_is_not(save):
    assert read_ids(save("bans", "User ID,label\n1001.0,bot\n1002,spam\n"), "spammer").to_list() == ["1001", "1002"]
    for header in ("source,target", "follower,followed"):
        edges = read_edges(save("edges", f"{header}\n1001.0,NULL\n8.76543E+17,1002\n")).edges
        assert edges.rows() == [("1001.0", "NULL"), ("8.76543E+17", "1002")]


@pytest.mark.parametrize("directed", [False, True])
def test_embed_says_how_many_accounts_have_no_edge(project, save, caplog, directed):
    project.ingest(save("file", json_lines(follow("a", "b"), tweet("c", "1"), tweet("d", "1"))))
    enwalk.embed(project, directed=directed, dimensions=16)
    assert "2 of 4 accounts have no edge" in caplog.text


@pytest.mark.parametrize(
    "content", ["source,target,weight\n1,2,1.5\n", "Source;Target;Weight\n1;2;1,5\n", "# a graph\n1  2 1.5\n"]
)
def test_edge_lists(save, content):
    assert read_edges(save("file", content)).edges.rows() == [("1", "2", 1.5)]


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
def test_a_bad_edge_list_is_refused(save, rows, cause):
    with pytest.raises(EnwalkError, match=cause):
        read_edges(save("file", "source,target,weight\n" + rows))


@pytest.mark.parametrize("content", ["007\n\nNA\r\n", "# banned\n007\nNA", "Account,why\n007,x\nNA,y\n"])
def test_lists_of_ids(save, content):
    assert read_ids(save("file", content), "spammer").to_list() == ["007", "NA"]


def test_a_table_of_mixed_labels_is_not_taken_for_a_ban_list(save):
    with pytest.raises(EnwalkError, match=r"line 3.*enwalk ingest"):
        read_ids(save("file", "account,label\na,spammer\nb,genuine\n"), "spammer")
