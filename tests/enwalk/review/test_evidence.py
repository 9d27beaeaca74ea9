from enwalk.review import campaigns, evidence
from enwalk.review.active_model import ActiveModel
from tests.support.events import LISTS, edges, event, follow, ingest, tweet


def test_the_evidence_holds_the_newest_tweets_the_activity_and_each_neighbour_with_its_stored_dynamics(store):
    events = [tweet("a", f"{n:02}", "hello @x", day=n // 10) for n in range(25)] + [tweet("a", "undated")]
    events += [follow("a", "b", 1), follow("b", "a"), follow("a", "c", 5), follow("d", "a"), tweet("b", "1", "@x", 1)]
    ingest(store, *events, event("delete", "a", id="24"))
    found = evidence.gather(store, None, LISTS, "a")
    assert [each.id for each in found.recent_tweets] == [f"{n:02}" for n in range(24, 4, -1)]
    assert found.recent_tweets[0].passages is None
    assert [(d.day.day, d.tweets, d.follows) for d in found.activity] == [(1, 10, 0), (2, 10, 1), (3, 5, 0), (6, 0, 1)]
    assert {each.account: each.relation for each in found.neighbours} == {
        "b": "mutual",
        "c": "follows",
        "d": "follower",
    }
    best = found.neighbours[0]
    assert (best.account, [best.ct, best.sr, best.fr, best.me]) == ("b", edges(store)["a", "b"])


def test_the_page_gives_the_score_and_reasons_of_explain_and_lookalikes_from_the_same_campaign(project):
    judge = ActiveModel.create(project.store, "m", project.models.load())
    campaign = max(project.store.read(campaigns.list_all), key=lambda each: len(each.members) - each.unjudged)
    account = campaign.members[-1].account
    found, explained = evidence.gather(project.store, judge, LISTS, account), project.explain(account)
    assert (found.scored.score, found.scored.reasons) == (explained["score"], explained["reasons"])
    similar = {each.account for each in found.similar_spammers}
    assert account not in similar
    assert len(similar & {member.account for member in campaign.members if member.label == "spammer"}) >= 3
