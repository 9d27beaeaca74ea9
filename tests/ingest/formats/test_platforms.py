"""Each format's reader, on messages as its platform writes them."""

import json

import pytest

import enwalk
from graphstore.batch import Batch, Mark
from graphstore.runtime.errors import EnwalkError
from ingest.events import check_events
from ingest.files import sources
from ingest.formats.options import ReadOptions
from tests.ingest.helpers import read_parts
from tests.support import platforms as p
from tests.support.events import LISTS
from tests.support.platforms import TIME_US, json_lines

POST, REPOST, FOLLOW = "app.bsky.feed.post", "app.bsky.feed.repost", "app.bsky.graph.follow"


@pytest.fixture
def read(tmp_path):
    def read(content, name="file", **options):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return Batch.concat(
            [Batch(), *(check_events(part, LISTS) for part in read_parts(tmp_path / name, ReadOptions(**options)))]
        )

    return read


def tweet_rows(batch):
    return batch.tweets["account", "id", "text", "urls", "names"].rows()


def pairs(batch):
    return batch.follows["follower", "followed"].rows()


def labels(batch):
    return batch.labels["account", "label", "source"].rows()


def test_a_retweet_has_the_whole_text_and_links_of_its_original(read):
    full = {
        "full_text": "Cheap &amp; good https://t.co/short @cy",
        "entities": p.v1_entities(["https://a.test/"], ["cy"]),
    }
    original = p.v1_tweet("2", "20", "Cheap…", extended_tweet=full)
    found = read(json_lines(p.v1_tweet("1", "10", "RT @bob: Che…", retweeted_status=original)))
    assert tweet_rows(found) == [
        ("1", "10", "RT @bob: Cheap & good https://t.co/short @cy", "https://a.test/", "@bob @cy")
    ]
    assert found.tweets["time", "marks"].rows() == [(TIME_US, Mark.REPOST)]
    assert found.profiles.rows() == [("1", TIME_US, "Ann", 12, 340, TIME_US)]


def test_a_rounded_id_a_picture_and_a_link_to_itself_are_not_taken(read):
    cut = p.v1_entities(["https://twitter.com/i/web/status/1168529001599533057"])
    tweet = p.v1_tweet("1", "1168529001599533057", "https://t.co/picture", entities=cut) | {"id": 1.168529001599533e18}
    assert tweet_rows(read([tweet])) == [("1", "1168529001599533057", "https://t.co/picture", None, None)]


def test_a_stream_gives_deletes_and_follows_and_a_list_in_it_is_rejected_alone(read):
    stream = json_lines(
        {"friends": [2, 3]},
        {"delete": {"status": {"id": 5, "user_id": 1}}},
        {"delete": {"direct_message": {"id": 6, "user_id": 1}}},
        {"limit": {"track": 3}},
        {"event": "follow", "source": p.v1_user("1"), "target": p.v1_user("2"), "created_at": p.TWITTER_TIME},
        {"event": "user_suspend", "source": 4, "target": 4, "created_at": p.TWITTER_TIME},
    )
    found = read(stream)
    assert (pairs(found), found.deletes.rows(), labels(found)) == ([("1", "2")], [("1", "5")], [])
    assert [(r.position, "--followed-by" in r.reason) for r in found.rejects] == [(1, True)]
    assert labels(read(stream, spam_labels={"suspended"})) == [("4", "spammer", "twitter:suspended")]


def test_a_page_gives_its_tweets_but_not_those_that_it_includes(read):
    links = [{"expanded_url": "https://a.test/"}, {"expanded_url": "https://x.com/p", "display_url": "pic.x.com/p"}]
    original = p.v2_tweet("2", "20", "All of it", entities={"urls": links, "hashtags": [{"tag": "t"}]})
    retweet = p.v2_tweet("1", "10", "RT @bob: Al…", referenced_tweets=[{"type": "retweeted", "id": "20"}])
    edit = p.v2_tweet("1", "12", "Cut", edit_history_tweet_ids=["11", "12"], note_tweet={"text": "Long"})
    includes = {"tweets": [original], "users": [p.v2_user("1"), p.v2_user("2")]}
    found = read({"data": [retweet, edit, {"id": "13", "text": "Whose?"}], "includes": includes})
    expected = [("1", "10", "RT @bob: All of it", "https://a.test/", "@bob #t"), ("1", "11", "Long", None, None)]
    assert (tweet_rows(found), set(found.profiles["account"])) == (expected, {"1"})
    assert [reject.reason for reject in found.rejects] == ["account is missing"]

    flattened = retweet | {"author": p.v2_user("1"), "referenced_tweets": [original | {"type": "retweeted"}]}
    assert tweet_rows(read(json_lines(flattened, {"data": edit, "matching_rules": []}))) == expected


@pytest.mark.parametrize("word", ["tweet", "post"])
def test_both_spellings_of_api_2_give_whole_posts_reposts_and_edits(read, word):
    def post(account, id, text, versions=(), **more):
        history = {f"edit_history_{word}_ids": [*versions, id]}
        return {"id": id, "text": text, "author_id": account, **history, **more}

    entities = {"urls": [{"expanded_url": "https://a.test/"}], "hashtags": None, "mentions": [{"username": None}]}
    original = post("2", "20", "All…", **{f"note_{word}": {"text": "All of it", "entities": entities}})
    repost = post("1", "10", "RT @bob: Al…", **{f"referenced_{word}s": [{"type": "retweeted", "id": "20"}]})
    edit = post("1", "12", "Cut", ["11"], **{f"note_{word}": {"text": "Long"}})
    expected = [("1", "10", "RT @bob: All of it", "https://a.test/", "@bob"), ("1", "11", "Long", None, None)]
    assert tweet_rows(read({"data": [repost, edit], "includes": {f"{word}s": [original], "users": None}})) == expected
    assert tweet_rows(read(json_lines(edit, {"data": edit, "includes": None}))) == expected[1:] * 2


@pytest.mark.parametrize(
    ("page", "member", "owner"),
    [
        ({"data": [p.v2_user("2")], "meta": {"result_count": 1}}, "2", "1"),
        ({"ids": [2], "next_cursor": 0}, "2", "1"),
        ({"users": [p.v1_user("2")], "next_cursor": 0}, "2", "1"),
        ([p.mastodon_account("Bob")], "bob@home.example", "ann@home.example"),
    ],
)
def test_the_direction_of_a_list_is_never_guessed(read, page, member, owner):
    with pytest.raises(EnwalkError, match="--followers-of ACCOUNT, --followed-by ACCOUNT or --profiles-only"):
        read(page)
    assert pairs(read(page, followers_of=owner.title())) == [(member, owner)]
    assert pairs(read(page, followed_by=owner)) == [(owner, member)]
    assert pairs(read(page, profiles_only=True)) == []


def test_twarc_says_whose_list_it_saved(read):
    def page(path):
        return {"data": [p.v2_user("2")], "__twarc": {"url": f"https://api.twitter.com/2/users{path}?max_results=5"}}

    assert pairs(read(json_lines(page("/1/followers"), page("/3/following"), page("")))) == [("2", "1"), ("3", "2")]


def test_an_archive_takes_its_owner_from_the_account_beside_it(read):
    tweets = p.archive_file("tweets", [p.archive_tweet("10", "RT @bob: 1 &lt; 2")])
    with pytest.raises(EnwalkError, match=r"account\.js beside this file, or give --owner"):
        read(tweets, "tweets.js")
    assert tweet_rows(read(tweets, "tweets.js", owner="7"))[0][0] == "7"

    account = {"account": {"accountId": "1", "username": "Ann", "email": "ann@mail.test", "createdAt": p.ISO_TIME}}
    assert read(p.archive_file("account", [account]), "account.js").profiles.rows() == [("1", None, "Ann", None, None, TIME_US)]  # fmt: skip
    found = read(tweets, "tweets.js")
    assert found.tweets["account", "text", "marks"].rows() == [("1", "RT @bob: 1 < 2", Mark.REPOST)]
    assert pairs(read(p.archive_file("follower", [{"follower": {"accountId": "2"}}]), "a.js")) == [("2", "1")]
    assert pairs(read(p.archive_file("following", [{"following": {"accountId": "2"}}]), "b.js")) == [("1", "2")]
    assert len(read(p.archive_file("direct_messages", [{"dmConversation": {}}]), "c.js")) == 0


@pytest.mark.parametrize("chunk", [23, 150, 2**22])
def test_twitter7_records_run_over_lines_and_a_broken_one_is_rejected_alone(read, monkeypatch, chunk):
    monkeypatch.setattr(sources, "_CHUNK_BYTES", chunk)
    records = [
        p.twitter7("Ann", "a &amp; b\nT is a letter"),
        "T\t2009-06-11 00:00:03\nU\thttp://twitter.com/cut\n\n",
        p.twitter7("bob", "No Post Title"),
        "U\thttp://twitter.com/headless\nW\ttext\n\n",
        p.twitter7("Ann", "again", "2009-06-11 00:00:04"),
        "T\t2009-06-1",
    ]
    found = read("total number:6\n" + "".join(records))
    assert found.tweets["account", "text"].rows() == [("ann", "a & b\nT is a letter"), ("bob", ""), ("ann", "again")]
    assert (found.tweets["time"][0], found.tweets["id"].n_unique()) == (1_244_678_403_000_000, 3)
    assert [reject.position for reject in found.rejects] == [7, 14, 21]


def test_twitter7_text_is_unescaped_only_once(read):
    assert read(p.twitter7("ann", "&lt;3 &gt; &amp;lt; &amp;amp;")).tweets["text"].to_list() == ["<3 > &lt; &amp;"]


def test_twibot_keeps_repeated_texts_and_reads_printed_values(read):
    users = [p.twibot_user("1", ["same\n", "same\n"], ["2"], ["3"], label="1"), p.twibot_user("2", None, label="0")]
    users[1]["profile"] |= {"followers_count": "None ", "created_at": "None "}
    found = read(users)
    assert (found.tweets["text"].to_list(), found.tweets["id"].n_unique()) == (["same", "same"], 2)
    assert pairs(found) == [("1", "2"), ("3", "1")]
    assert found.profiles.rows() == [("1", None, "Ann", 12, 340, TIME_US), ("2", None, "Ann", None, 340, None)]
    assert labels(found) == [("1", "spammer", "twibot-20"), ("2", "genuine", "twibot-20")]


def test_cresci_labels_come_from_the_group(read):
    follows = "source_id,target_id\n1,2\n"
    with pytest.raises(EnwalkError, match="--columns follower=source_id,followed=target_id"):
        read(follows, "elsewhere/edges.csv")
    assert pairs(read(follows, "INT/friends.csv")) == [("1", "2")]

    users = f'id,screen_name,followers_count,friends_count,following,created_at\n1,Ann,12,340,NULL,"{p.TWITTER_TIME}"\n'
    found = read(users + "2,Bob,NULL,1,1,1717165800000L\n", "social_spambots_1.csv/users.csv")
    assert found.profiles.rows() == [("1", None, "Ann", 12, 340, TIME_US), ("2", None, "Bob", None, 1, TIME_US)]
    assert [label for _, label, _ in labels(found)] == ["spammer", "spammer"]
    assert (labels(read(users, "2015_E13/users.csv")), labels(read(users))) == ([("1", "genuine", "")], [])

    tweets = f"created_at,id,text,user_id,timestamp\n{p.TWITTER_TIME},10,Hi,1,2024-05-31 16:30:00\n"
    assert read(tweets).tweets["account", "id", "time", "text"].rows() == [("1", "10", TIME_US, "Hi")]


@pytest.mark.parametrize("version", [1, 2])
def test_jetstream_commits(read, version):
    features = [{"uri": "https://a.test/"}, {"did": "did:cy"}, {"tag": "t"}]
    post = {
        "text": "Look",
        "facets": [{"features": features}],
        "embed": {"media": {"external": {"uri": "https://b.test/"}}},
        "reply": {"parent": {"uri": f"at://did:bob/{POST}/1"}},
    }
    commits = [
        (POST, "k", post),
        (REPOST, "k", {"subject": {"uri": f"at://did:bob/{POST}/1"}}),
        (FOLLOW, "f", {"subject": "did:bob"}),
        (FOLLOW, "f", None),
        (POST, "k", None),
        ("org.example.other", "k", {"text": ["of another shape"]}),
    ]
    found = read(json_lines(*(p.commit("did:ann", *each, version) for each in commits)))
    assert tweet_rows(found) == [
        ("did:ann", f"{POST}/k", "Look", "https://a.test/ https://b.test/", "@did:cy @did:bob #t"),
        ("did:ann", f"{REPOST}/k", "", None, "@did:bob"),
    ]
    assert found.follows.rows() == [("did:ann", "did:bob", TIME_US, True, "f"), ("did:ann", None, TIME_US, False, "f")]
    assert (found.deletes.rows(), found.rejects) == ([("did:ann", f"{POST}/k")], [])


def test_a_takedown_or_a_deletion_counts_only_if_the_user_says_so(read):
    states = [{"active": False, "status": "takendown"}, {"active": True}, {"active": False, "status": "deleted"}]
    stream = json_lines(*({"did": "did:ann", "time_us": TIME_US, "kind": "account", "account": s} for s in states))
    assert len(read(stream)) == 0
    found = read(stream, spam_labels={"takendown"}, erase_deleted=True)
    assert labels(found) == [("did:ann", label, "atproto:takendown") for label in ("spammer", "unknown")]
    assert found.erases.rows() == [("did:ann",)]


def test_only_standing_spam_labels_on_accounts_accuse(read):
    given = [
        p.atproto_label("did:a", "spam"),
        p.atproto_label("did:b", "spam", neg=True),
        p.atproto_label("did:c", "spam", exp="2024-06-01T00:00:00Z"),
        p.atproto_label("did:d", "spam", exp="2999-01-01T00:00:00Z"),
        p.atproto_label("did:e", "impersonation"),
        p.atproto_label(f"at://did:f/{POST}/1", "spam"),
    ]
    forged = {"cid": "x", "record": {"labels": [p.atproto_label("did:g", "spam")]}}
    view = {"did": "did:h", "handle": "h.test", "followersCount": 1, "followsCount": 2, "labels": given}
    found = read({"feed": [{"post": forged}], "profiles": [view]})
    assert dict(found.labels["account", "label"].rows()) == {"did:a": "spammer", "did:b": "unknown", "did:c": "unknown", "did:d": "spammer"}  # fmt: skip
    assert found.profiles.rows() == [("did:h", None, "h.test", 1, 2, None)]


def test_a_status_is_read_from_its_html(read):
    html = (
        '<p><span><a href="https://home.example/@bob" class="mention">@<span>bob</span></a></span> 1 &lt; 2<br>'
        '<a href="https://far.example/tags/Deal" rel="tag">#<span>Deal</span></a> '
        '<a href="https://a.test/?x=1&amp;y=2"><span>https://</span><span>a.test</span></a></p>'
        '<p><a href="https://hidden.test/" class="hashtag">#fun</a></p>'
    )
    original = p.status("Ann@bücher.example", "1", html, mentions=[p.mastodon_account("bob")], tags=[{"name": "deal"}])
    text, urls = "@bob 1 < 2\n#Deal https://a.test\n#fun", "https://a.test/?x=1&y=2 https://hidden.test/"
    assert tweet_rows(read([original, p.status("cy", "2", "", reblog=original)])) == [
        ("ann@xn--bcher-kva.example", "1", text, urls, "@bob@home.example #deal"),
        ("cy@home.example", "2", text, urls, "@ann@xn--bcher-kva.example @bob@home.example #deal"),
    ]


def test_both_of_mastodons_streams_give_the_same(read):
    followed = {"id": "5", "type": "follow", "created_at": p.ISO_TIME, "account": p.mastodon_account("bob")}
    events = [
        ("update", json.dumps(p.status("ann", "1", "Old"))),
        ("status.update", json.dumps(p.status("ann", "1", "New", edited_at="2024-05-31T14:30:01Z"))),
        ("delete", "7"),
        ("filters_changed", "undefined"),
        ("notification", json.dumps(followed)),
    ]
    sent = ":thump\n" + "".join(f"event: {event}\ndata: {data}\n\n" for event, data in events)
    for stream in (sent, json_lines(*({"event": event, "payload": data} for event, data in events))):
        found = read(stream, followers_of="@ann@home.example")
        assert found.tweets["text", "time"].rows() == [("Old", TIME_US), ("New", TIME_US + 10**6)]
        assert (found.deletes.rows(), pairs(found)) == ([(None, "7")], [("bob@home.example", "ann@home.example")])
        assert ["--followers-of" in reject.reason for reject in read(stream).rejects] == [True]


def test_a_webhook_gives_a_suspension(read):
    view = {"id": "1", "email": "ann@mail.test", "suspended": True, "account": p.mastodon_account("ann")}
    found = read({"event": "account.updated", "created_at": p.ISO_TIME, "object": view}, spam_labels={"suspended"})
    assert found.labels.rows() == [("ann@home.example", TIME_US, "spammer", "mastodon:suspended")]


def test_a_users_own_json_is_read_through_paths(read):
    log = json_lines(
        {"do": "Posted", "by": {"id": 1}, "it": {"id": 10, "body": "Hi", "links": [{"to": "https://a.test/x,y"}]}},
        {"do": "subscribed", "by": {"id": 1}, "it": {"id": "2"}},
        {"do": "liked", "by": {"id": 1}},
        {"do": "posted", "by": {"id": 1}, "it": {"id": {"deep": 1}}},
    )
    with pytest.raises(EnwalkError, match=r"found the fields do,by,it.*--columns"):
        read(log)
    columns = {
        "type": "do",
        "account": "by.id",
        "id": "it.id",
        "target": "it.id",
        "text": "it.body",
        "urls": "it.links.to",
    }
    found = read(log, columns=columns, values={"posted": "tweet", "subscribed": "follow", "liked": "skip"})
    assert (tweet_rows(found), pairs(found)) == ([("1", "10", "Hi", "https://a.test/x,y", None)], [("1", "2")])
    assert [(r.position, r.reason) for r in found.rejects] == [(4, "id is mapped to an object, not to one value")]


def test_a_users_own_table_is_read_through_columns(read):
    bans = "ID;User;Is bot\n9;a;1\n8;b;0\n7;c;?\nID;User;Is bot\n"
    found = read(
        bans, columns={"account": "user", "label": "is bot"}, values={"1": "spammer", "0": "genuine", "?": "skip"}
    )
    assert (labels(found), found.rejects) == ([("a", "spammer", ""), ("b", "genuine", "")], [])
    assert pairs(read("2,1\nb,a\n", columns={"follower": "2", "followed": "1"})) == [("1", "2"), ("a", "b")]
    with pytest.raises(EnwalkError, match="looks like a header"):
        read("from,to\n1,2\n", columns={"follower": "1", "followed": "2"})
    with pytest.raises(EnwalkError, match='reads time from "sinse", but no file has'):
        read("from,to,since\na,b,\n", columns={"follower": "from", "followed": "to", "time": "sinse"})


def test_formats_may_be_mixed_in_one_stream(read):
    ours = {"type": "follow", "account": "a", "target": "b"}
    found = read(json_lines(ours, p.v1_tweet("1", "10", "x"), p.status("ann", "11", "y"), {"what": 1}))
    assert (pairs(found), sorted(found.tweets["id"])) == ([("a", "b")], ["10", "11"])
    assert [(reject.position, reject.reason) for reject in found.rejects] == [(4, "type is missing")]


@pytest.mark.parametrize("text", [p.twitter7("ann", "x"), "event: update\ndata: {}", "{}", "x,follower,followed,y"])
def test_a_posts_text_cannot_change_the_format_of_its_file(read, text):
    table = f'id,account,text\n1,a,"\n{text}"\n'
    lines = "# exported\n" + json_lines({"type": "tweet", "account": "a", "id": 1, "text": text})
    for content in (table, lines, p.twitter7("a", text.partition("\n")[0])):
        assert read(content).tweets["account"].to_list() == ["a"]


def test_json_that_only_resembles_a_platforms_is_refused_and_so_is_a_mistyped_path(read):
    own = json_lines({"id": 1, "user": "ann", "text": "Hi", "created_at": p.ISO_TIME})
    with pytest.raises(EnwalkError, match=r"looks like twitter-v1.*--columns"):
        read(own)
    with pytest.raises(EnwalkError, match='reads time from "created"'):
        read(own, columns={"id": "id", "account": "user", "text": "text", "time": "created"})


def test_a_twitter7_tweet_is_the_same_however_its_time_is_spelled(tmp_path):
    spellings = "2009-06-11 00:00:03", "2009-06-11T00:00:03Z", "11.06.2009 00:00:03"
    (tmp_path / "tweets.txt").write_text("".join(p.twitter7("ann", "hello", time) for time in spellings))
    with enwalk.Enwalk() as project:
        assert (project.ingest(tmp_path / "tweets.txt").stored, project.status()["tweets"]) == (3, 1)
