import gzip
import json
import lzma
import shutil
import zipfile

import networkx as nx
import pytest
from backports import zstd

import enwalk
from tests.support import platforms


@pytest.fixture(scope="package")
def prepared(tmp_path_factory):
    """A folder with every file that the manual names, and a home with a model."""
    folder = tmp_path_factory.mktemp("manual")
    truth = enwalk.simulate(folder / "events.jsonl", accounts=250, days=12, spammer_share=0.3, labelled_genuine=0.5)
    graph, ids = nx.karate_club_graph(), truth["account"]
    texts = {
        "follows.csv": f"follower,followed\n{ids[0]},{ids[1]}\n",
        "before.csv": "follower,followed,time\nann@social.test,gone@far.test,2024-01-01\n",
        "labels.csv": truth["account", "label"][::2].write_csv(),
        "tweets.csv.gz": f"id,account,time,text\nown,{ids[0]},2020-01-02,hello\n",
        "banned.txt": f"{truth.filter(label='spammer')['account'][0]}\n",
        "edges.csv": "source,target\n" + "".join(f"{a},{b}\n" for a, b in graph.edges),
        "classes.csv": "node,class\n" + "".join(f"{node},{club}\n" for node, club in graph.nodes("club")),
        "dumps/tweets.jsonl": json.dumps(platforms.v1_tweet("1", "2", "hello")),
        "jetstream/day/hour.jsonl.zst": json.dumps(
            platforms.commit("did:plc:a", "app.bsky.feed.post", "k", {"text": "hi"})
        ),
        "followers.json": json.dumps({"ids": [1, 2], "next_cursor": 0}),
        "posts.csv.xz": "post_id,user_id,body,created_at\n1,ann,hello,2024-01-01\n",
        "bans.csv": "user_id,is_bot\nann,1\nbob,0\n",
        "log.jsonl": json.dumps({"action": "subscribed", "actor": {"id": "ann"}, "object": {"id": "bob"}}),
        "tweets2009-06.txt.gz": "total number:2\n" + platforms.twitter7("ann", "hi") + platforms.twitter7("bob", "ho"),
        "twitter_rv.net": "1\t2\n2\t1\n",
        "numeric2screen": "1 ann\n2 bob\n",
    }
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pack = {"gz": gzip.compress, "xz": lzma.compress, "zst": zstd.compress}.get(name.rpartition(".")[2], bytes)
        (folder / name).write_bytes(pack(text.encode()))
    with zipfile.ZipFile(folder / "twitter-archive.zip", "w") as archive:
        archive.writestr(
            "data/account.js", platforms.archive_file("account", [{"account": {"accountId": "7", "username": "ann"}}])
        )
        archive.writestr("data/tweets.js", platforms.archive_file("tweets", [platforms.archive_tweet("8", "hello")]))
    with enwalk.Enwalk(folder / "enwalk-data") as project:
        project.ingest(folder / "events.jsonl")
        project.train(threads=1)
    return folder


@pytest.fixture
def folder(prepared, tmp_path, monkeypatch):
    monkeypatch.delenv("ENWALK_HOME")
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "work"))
    return tmp_path / "work"
