import pytest

from enwalk.alerting import alerts
from enwalk.alerting.live_scorer import LiveScorer
from enwalk.alerting.policy import AlertPolicy
from graphstore import reducer
from graphstore.records import watchlist
from tests.support.events import apply, batch, event, follow, label, tweet


def score_live(project, events, live=True, **policy):
    """Store the events, and return the alerts that they raise."""
    project.store.write(lambda tx: reducer.apply(tx, batch(events), live=live))
    scorer = LiveScorer(project.store, project.models, AlertPolicy(**policy), ["webhook"])
    return [alert for done in iter(scorer.step, None) for alert in done.alerts]


def test_spammers_that_joined_after_training_get_one_alert_each(project, world):
    _, later, spammers = world
    before = project.export("accounts")
    raised = [
        alert for start in range(0, len(later), 5000) for alert in score_live(project, later[start : start + 5000])
    ]
    raised = [alert for alert in raised if alert.outward]
    accused = [alert.account for alert in raised]
    assert (
        len(accused)
        == len(set(accused))
        == project.status()["undelivered_alerts"]
        == len(project.alerts().filter(status="open"))
    )
    assert len(set(accused) & spammers) > 0.75 * len(accused)
    assert len(set(accused) & spammers - set(before["account"])) >= 5
    assert not set(accused) & set(before.filter(label="spammer")["account"])
    assert all(alert.reasons and alert.model == project.models.current() for alert in raised)

    project.label([accused[0]], label="spammer")
    assert accused[0] not in project.alerts()["account"]
    assert project.alerts(reviewed=True).filter(account=accused[0])["status"].item() == "spammer"


@pytest.mark.parametrize("options", [{"shadow": True}, {"live": False}, {"target_precision": 1.01}], ids=str)
def test_in_shadow_in_a_catch_up_or_with_no_threshold_only_a_budgeted_queue_fills(project, world, options):
    for half in (world[1][:9000], world[1][9000:]):
        score_live(project, half, review_budget=7, **options)
    assert project.alerts()["status"].to_list() == ["queued"] * 7
    assert project.status()["undelivered_alerts"] == 0


def test_an_allowed_account_never_alerts(project, world):
    assert not {alert.account for alert in score_live(project, world[1], allowlist=frozenset(world[2]))} & world[2]


def test_a_cleared_account_alerts_again_only_if_it_changes_sharply(project, world):
    lenient = {"daily_budget": 10_000}
    raised = score_live(project, world[1], **lenient)
    account = max(raised, key=lambda alert: alert.score).account
    project.label([account], label="genuine")
    assert score_live(project, [], **lenient) == []
    assert score_live(project, [tweet(account, f"x{n}", f"buy now {n}", day=60) for n in range(3)], **lenient) == []
    flood = [follow(account, other, day=60) for other in project.export("accounts")["account"] if other != account]
    assert account in [alert.account for alert in score_live(project, flood, **lenient)]


def test_a_campaign_with_new_habits_is_caught_after_the_next_retraining(project):
    ring = [f"ring{n}" for n in range(40)]
    events = [follow(ring[n], ring[(n + step) % 40], day=35 + step) for n in range(40) for step in (1, 2, 3)]
    events += [
        tweet(who, str(n), f"lovely weather {who} {n} #a #b #c #d", day=35 + n / 4) for who in ring for n in range(12)
    ]

    def caught(events):
        return {alert.account for alert in score_live(project, events) if alert.outward} & set(ring[20:])

    assert caught(events) == set()
    project.label(ring[:20], label="spammer")
    assert project.train(threads=1).version.objection is None
    assert len(caught([])) >= 15


def test_an_account_with_no_evidence_gets_a_score_but_never_an_alert(project):
    sign_ups = [event("profile", f"new{n}", 40, followers=n % 2, following=900 * (n % 2)) for n in range(20)]
    assert score_live(project, sign_ups, daily_budget=10_000, review_budget=1_000) == []
    bare = project.score([f"new{n}" for n in range(0, 20, 2)])
    assert bare["score"].to_list() == pytest.approx([project.models.load().report.prevalence] * 10, rel=1e-4)
    assert bare["reasons"].is_null().all()


@pytest.mark.parametrize("given", ["spammer", "genuine"])
def test_an_undated_label_closes_an_alert(project, given):
    account = project.alerts()["account"][0]
    assert score_live(project, [label(account, given)]) == []
    assert account not in project.alerts()["account"]
    assert project.alerts(reviewed=True).filter(account=account)["status"].item() == given


def test_an_alert_on_an_account_with_an_undated_label_stays_open(project, world):
    lenient, account = {"daily_budget": 10_000}, project.alerts()["account"][0]
    score_live(project, [label(account, "genuine")], **lenient)
    flood = [follow(account, other, day=60) for other in project.export("accounts")["account"] if other != account]
    score_live(project, flood, **lenient)
    assert project.alerts().filter(account=account)["status"].item() == "open"


def score_with_a_write_in_between(project, account, change):
    """Score an account as live, with `change` made after it has been read and before its alert is written."""
    project.store.write(lambda tx: watchlist.add(tx, [account], live=True))
    scorer = LiveScorer(project.store, project.models, AlertPolicy(daily_budget=10_000), ["webhook"])
    threshold = scorer.policy.threshold

    class Policy(AlertPolicy):
        def threshold(self, model):
            change()
            return threshold(model)

    scorer.policy = Policy()
    return [alert.account for alert in scorer.step().alerts]


@pytest.fixture
def accused(project, world):
    return max(score_live(project, world[1], daily_budget=10_000), key=lambda alert: alert.score).account


@pytest.mark.parametrize("verdict", ["spammer", "genuine"])
def test_a_verdict_that_comes_during_scoring_raises_no_second_alert(project, accused, verdict):
    assert score_with_a_write_in_between(project, accused, lambda: project.label([accused], label=verdict)) == []


def test_an_account_that_is_erased_during_scoring_raises_no_alert(project, accused):
    project.store.write(lambda tx: alerts.ALERTS.delete(tx, [accused]))
    assert score_with_a_write_in_between(project, accused, lambda: None) == [accused]
    project.store.write(lambda tx: alerts.ALERTS.delete(tx, [accused]))
    assert score_with_a_write_in_between(project, accused, lambda: apply(project.store, event("erase", accused))) == []
