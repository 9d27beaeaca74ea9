"""These tests judge the simulator only by the lines that it emits."""

import io
import json
import re
from collections import Counter
from functools import cache
from importlib.resources import files

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from graphstore.runtime.errors import EnwalkError
from ingest.simulator import Scenario, Simulation

DEFAULT = Scenario()
SMALL = Scenario(accounts=300, days=10)
FEATURES = [
    *("fraudulence", "success_rate", "followers", "following", "tweets", "tweets_per_active_day", "active_days"),
    *("activity_window", "duplicate_share", "link_share", "mentions_per_tweet", "hashtags_per_tweet", "repost_share"),
    *("follows_per_day", "mutual_share", "unfollows", "account_age"),
]
TEXT_FIELDS = ("type", "account", "time", "target", "text", "handle", "created", "label")


def stream(scenario):
    return b"".join(Simulation(scenario).lines())


def parsed(scenario):
    return [json.loads(line) for line in stream(scenario).splitlines()]


def word_list(name):
    lines = (files("ingest.content") / "words" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


@cache
def events(scenario):
    schema = dict.fromkeys(TEXT_FIELDS, pl.String) | {"repost": pl.Boolean}
    table = pl.read_ndjson(io.BytesIO(stream(scenario)), schema=schema)
    return table.with_columns(pl.col("time", "created").str.to_datetime("%Y-%m-%dT%H:%M:%SZ"))


def of_type(scenario, *types):
    return events(scenario).filter(pl.col("type").is_in(types))


def live_follows(scenario):
    newest = of_type(scenario, "follow", "unfollow").unique(["account", "target"], keep="last")
    return newest.filter(type="follow").select("account", "target")


@cache
def accounts(scenario):
    text, time = pl.col("text"), pl.col("time")
    plain = text.str.to_lowercase().str.replace_all(r"https://\S+|@\w+", " ").str.normalize("NFKD")
    plain = " " + plain.str.replace_all(r"\p{M}", "").str.replace_all(r"\W+", " ") + " "
    listed = [f" {entry} " for entry in word_list("promotional") + word_list("adult")]
    window = (time.max() - time.min()).dt.total_seconds() / 86_400
    tweets = of_type(scenario, "tweet").with_columns(plain=plain)
    live = live_follows(scenario)
    mutual = live.join(live, left_on=["account", "target"], right_on=["target", "account"])
    table = Simulation(scenario).truth
    for part in (
        tweets.group_by("account").agg(
            tweets=pl.len(),
            fraudulence=pl.col("plain").str.contains_any(listed).mean(),
            active_days=time.dt.date().n_unique(),
            activity_window=window,
            duplicate_share=1 - pl.col("plain").str.strip_chars().n_unique() / pl.len(),
            link_share=text.str.contains("https://").mean(),
            mentions_per_tweet=text.str.count_matches("@").mean(),
            hashtags_per_tweet=text.str.count_matches("#").mean(),
            repost_share=pl.col("repost").fill_null(False).mean(),
        ),
        live.group_by(account="target").agg(followers=pl.len()),
        live.group_by("account").agg(following=pl.len()),
        mutual.group_by("account").agg(mutual=pl.len()),
        of_type(scenario, "follow").group_by("account").agg(follows_per_day=pl.len() / (1 + window)),
        of_type(scenario, "unfollow").group_by("account").agg(unfollows=pl.len()),
        of_type(scenario, "profile")
        .group_by("account")
        .agg(account_age=(events(scenario)["time"].max() - pl.col("created").first()).dt.total_days()),
    ):
        table = table.join(part, on="account", how="left", maintain_order="left")
    return table.fill_null(0).with_columns(
        success_rate=pl.col("followers") / pl.col("following").clip(1),
        mutual_share=pl.col("mutual") / pl.col("following").clip(1),
        tweets_per_active_day=pl.col("tweets") / pl.col("active_days").clip(1),
    )


def separation(table, values):
    area = roc_auc_score(table["label"] == "spammer", values)
    return max(area, 1 - area)


def celebrity_mentions(scenario):
    """Return the mean number of celebrity mentions in a tweet, by role."""
    tweets = of_type(scenario, "tweet").with_columns(names=pl.col("text").str.extract_all(r"[@#]\w+"))
    stars = accounts(scenario).top_k(scenario.accounts // 1000, by="followers")
    handles = of_type(scenario, "profile").join(stars, on="account")["handle"].unique()
    tags = Counter(name for names in tweets["names"].to_list() for name in names if name.startswith("#"))
    famous = [f"@{handle}" for handle in handles] + [tag for tag, _ in tags.most_common(len(tags) // 1000)]
    count = pl.col("names").list.eval(pl.element().is_in(famous)).list.sum()
    return dict(tweets.join(accounts(scenario), on="account").group_by("role").agg(count.mean()).iter_rows())


@pytest.mark.parametrize("name", ["promotional", "adult", "violent"])
def test_word_lists_are_written_as_normalised_text_is(name):
    entries = word_list(name)
    assert len(set(entries)) == len(entries) >= 40
    assert all(re.fullmatch(r"[a-z0-9]+( [a-z0-9]+)*", entry) for entry in entries)


def test_a_seed_fixes_the_stream():
    simulation = Simulation(SMALL)
    assert b"".join(simulation.lines()) == b"".join(simulation.lines()) == stream(SMALL)
    assert stream(SMALL) != stream(Scenario(accounts=300, days=10, seed=1))


def test_events_come_in_whole_lines_and_time_order_with_no_empty_field():
    assert all(chunk.endswith(b"}\n") for chunk in Simulation(SMALL).lines())
    lines = parsed(SMALL)
    times = [event["time"] for event in lines]
    assert times == sorted(times)
    assert "2020-01-01T00:00:00Z" <= times[0] < times[-1] <= "2020-01-10T23:59:59Z"
    assert {event["type"] for event in lines} == {"profile", "tweet", "follow", "unfollow", "label"}
    assert all(None not in event.values() for event in lines)


def test_profiles_count_the_follows_so_far():
    known, live = set(), set()
    for event in parsed(SMALL):
        account, pair = event["account"], (event["account"], event.get("target"))
        if event["type"] == "profile":
            known.add(account)
            assert event["created"] <= event["time"]
            assert event["following"] == sum(follower == account for follower, _ in live)
            assert event["followers"] == sum(followed == account for _, followed in live)
        elif event["type"] == "follow":
            assert pair not in live and pair[1] in known - {account}
            live.add(pair)
        elif event["type"] == "unfollow":
            live.remove(pair)
        assert account in known


@pytest.mark.parametrize("size, days", [(20, 1), (300, 10)])
def test_a_small_run_has_both_kinds_of_spammer_and_both_labels(size, days):
    scenario = Scenario(accounts=size, days=days)
    truth = Simulation(scenario).truth
    assert set(truth.filter(label="spammer")["role"]) == {"follow-flood", "vigilant"}
    assert set(of_type(scenario, "label")["label"]) == {"spammer", "genuine"}
    assert set(events(scenario)["account"]) == set(truth["account"])


def test_labels_can_be_turned_off():
    assert of_type(Scenario(accounts=100, days=2, labelled_spammers=0, labelled_genuine=0), "label").is_empty()


@pytest.mark.parametrize(
    "name, value",
    [("accounts", 19), ("days", 0), ("days", 2001), ("days", 1.5), ("seed", -1), ("spammer_share", float("nan"))],
)
def test_a_value_out_of_range_is_refused_by_name(name, value):
    with pytest.raises(EnwalkError, match=f"^{name} must be .*{value}"):
        Scenario(**{name: value})


@pytest.mark.parametrize("role, window, spread, fraud", [("follow-flood", 35, 12, 0.86), ("vigilant", 138, 19, 0.34)])
def test_spammers_have_the_papers_statistics(role, window, spread, fraud):
    kind = accounts(DEFAULT).filter(role=role)
    assert kind["activity_window"].mean() == pytest.approx(window, abs=5)
    assert kind["activity_window"].std() == pytest.approx(spread, abs=4)
    assert kind["fraudulence"].mean() == pytest.approx(fraud, abs=0.05)
    assert ((kind["success_rate"] >= 1) == (role == "vigilant")).mean() > 0.8


def test_vigilant_spammers_mention_celebrities_half_as_often():
    rate = celebrity_mentions(DEFAULT)
    assert rate["vigilant"] / rate["follow-flood"] == pytest.approx(0.5, abs=0.1)


def test_degrees_are_heavy_tailed_and_follows_often_returned():
    table = accounts(DEFAULT)
    assert 300_000 < len(events(DEFAULT)) < 450_000
    assert 15 < table["following"].mean() < 30
    assert table["followers"].max() > 30 * table["followers"].median()
    assert table.filter(label="spammer")["mutual_share"].mean() > 0.3


def test_labels_are_true_but_late_and_miss_some_spammers():
    spammers = accounts(DEFAULT).filter(label="spammer")
    labels = of_type(DEFAULT, "label").select("account", "label", labelled="time")
    assert labels.join(accounts(DEFAULT), on=["account", "label"], how="anti").is_empty()
    last = of_type(DEFAULT, "tweet", "follow", "unfollow").group_by("account").agg(last=pl.col("time").max())
    spammers = spammers.join(last, on="account").join(labels, on="account", how="left")
    caught, missed = spammers.drop_nulls("labelled"), spammers.filter(pl.col("labelled").is_null())
    assert (caught["labelled"] >= caught["last"]).all()
    assert 0.5 < len(caught) / len(spammers) < 0.85
    silence = (last["last"].max() - missed["last"]).dt.total_days()
    assert silence.min() < 2 and silence.max() > 60


def test_some_genuine_accounts_look_like_spammers():
    def typical(role, feature):
        return accounts(DEFAULT).filter(role=role)[feature].median()

    assert typical("ordinary", "fraudulence") < 0.05 and typical("ordinary", "duplicate_share") == 0
    assert typical("marketer", "fraudulence") > 0.4 and typical("adult artist", "fraudulence") > 0.4
    assert typical("feed bot", "duplicate_share") > 0.1
    assert typical("newcomer", "follows_per_day") > 3 * typical("ordinary", "follows_per_day")
    abroad = of_type(DEFAULT, "tweet").join(accounts(DEFAULT).filter(role="non-English"), on="account")
    assert abroad["text"].str.contains(r"\p{Cyrillic}").any()


def test_campaigns_share_texts_and_follow_each_other():
    members = accounts(DEFAULT).drop_nulls("campaign").select("account", "campaign", "label")
    assert set(members["label"]) == {"spammer"}
    follows = live_follows(DEFAULT).join(members, on="account")
    follows = follows.join(members, left_on="target", right_on="account", how="left")
    assert 0.05 < follows["campaign"].eq_missing(follows["campaign_right"]).mean() < 0.4
    tweets = of_type(DEFAULT, "tweet").join(members, on="account")
    shared = tweets.filter(pl.col("account").n_unique().over("campaign", "text") > 1)
    assert shared["campaign"].n_unique() > members["campaign"].n_unique() / 2


def test_links_use_reserved_domains():
    hosts = of_type(DEFAULT, "tweet")["text"].str.extract(r"://([^/]+)").drop_nulls()
    assert hosts.str.contains(r"\.(example|test)$").all()


def test_names_give_away_neither_label_nor_arrival():
    table = of_type(DEFAULT, "profile").unique("account", maintain_order=True).select("account", "handle", "time")
    table = table.join(accounts(DEFAULT), on="account")
    for name in (table["account"], table["handle"], table["handle"].str.extract(r"(\d+)").cast(int)):
        assert separation(table, name.rank()) < 0.56
        assert abs(pl.select(pl.corr(name.rank(), table["time"].rank())).item()) < 0.05


@pytest.mark.parametrize("scenario", [DEFAULT, Scenario(accounts=1500, days=30, seed=1)], ids=["180 days", "30 days"])
def test_no_single_feature_separates_the_classes(scenario):
    table = accounts(scenario)
    areas = {feature: separation(table, table[feature]) for feature in FEATURES}
    assert max(areas.values()) < 0.9, areas


def test_each_evasion_hides_what_it_names_and_keeps_the_accounts():
    def seen(*evasions):
        scenario = Scenario(accounts=600, days=20, spammer_share=0.2, evasions=evasions)
        table = accounts(scenario)
        spammers, flood = table.filter(label="spammer")["account"].implode(), table.filter(role="follow-flood")
        among = live_follows(scenario).filter(pl.col("account").is_in(spammers), pl.col("target").is_in(spammers))
        return table["account"].to_list(), flood["success_rate"].median(), flood["fraudulence"].mean(), len(among)

    ids, success, fraudulence, among = seen()
    bought, dropped, apart = seen("buy-followers"), seen("drop-words"), seen("keep-apart")
    assert bought[0] == dropped[0] == apart[0] == ids
    assert success < 0.7 and 0.85 < bought[1] < 1.3
    assert dropped[2] < fraudulence / 2 and (dropped[1], dropped[3]) == (success, among)
    assert apart[3] < among / 3


def test_only_the_evaders_evade():
    evader = Simulation(SMALL).truth.filter(role="follow-flood")["account"][0]
    simulation = Simulation(Scenario(accounts=300, days=10, evasions=["drop-words"]), [evader])
    changed = set(b"".join(simulation.lines()).splitlines()) - set(stream(SMALL).splitlines())
    assert {json.loads(line)["account"] for line in changed} == {evader}


def test_an_unknown_evasion_is_refused():
    with pytest.raises(EnwalkError, match=r"one of buy-followers, drop-words, keep-apart.*'hide'"):
        Scenario(evasions=["hide"])
