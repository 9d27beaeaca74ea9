import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import enwalk
from detector.features import behaviour
from detector.features.graph_view import GraphView
from graphstore.snapshot import Snapshot
from tests.support.events import event, follow, label, tweet, write_lines


def scores_of(project):
    return dict(project.score()["account", "score"].rows())


def alike_but_for_silence(seed, last_day, follows_stop):
    """Every third account is suspended, and until then it behaves exactly as the others do."""
    rng, events = np.random.default_rng(seed), []
    for account in range(900):
        joined = rng.uniform(0, 10)
        silent = joined + last_day(rng) if account % 3 == 0 else 60
        for number, day in enumerate(rng.uniform(joined, 60, rng.integers(20, 60))):
            text = f"{rng.choice(['buy now', 'hello', 'so'])} {rng.integers(40)} @u{rng.integers(50)}"
            events += [tweet(f"u{account}", str(number), text, day)] * bool(day < silent)
        for day in rng.uniform(joined, 60, 20):
            target = f"u{(account + rng.integers(1, 900)) % 900}"
            events += (
                [follow(f"u{account}", target, day)] * bool(day < silent)
                if follows_stop
                else [follow(f"u{account}", target)]
            )
        if account % 2:
            events.append(label(f"u{account}", "genuine" if account % 3 else "spammer"))
    return events


@pytest.mark.parametrize(
    ("last_day", "follows_stop"),
    [(lambda rng: 15, False), (lambda rng: rng.uniform(3, 40), True)],
    ids=["fixed, follows undated", "spread, follows dated"],
)
def test_classes_that_differ_only_by_silence_after_suspension_score_at_chance(tmp_path, last_day, follows_stop):
    with enwalk.Enwalk() as project:
        project.ingest(write_lines(tmp_path / "e.jsonl", alike_but_for_silence(0, last_day, follows_stop)))
        report, scores = project.train(threads=1).report, scores_of(project)
    unlabelled = np.arange(0, 900, 2)
    assert report.roc_auc == pytest.approx(0.5, abs=0.1)
    assert roc_auc_score(unlabelled % 3 == 0, [scores[f"u{n}"] for n in unlabelled]) == pytest.approx(0.5, abs=0.1)


def test_profiles_that_were_fetched_only_for_suspects_accuse_nobody(tmp_path):
    rng = np.random.default_rng(0)
    events = [follow(f"u{n}", f"u{(n + step) % 600}") for n in range(600) for step in rng.integers(1, 600, 6)]
    events += [label(f"u{n}", "genuine" if n % 3 else "spammer") for n in range(600)]
    fetched = [n for n in range(600) if n % 3 == 0 or n % 10 == 0]
    events += [event("profile", f"u{n}", followers=int(rng.integers(99)), following=50) for n in fetched]
    with enwalk.Enwalk() as project:
        project.ingest(write_lines(tmp_path / "e.jsonl", events))
        assert project.train(threads=1).report.roc_auc == pytest.approx(0.5, abs=0.1)


def test_banned_ids_with_no_events_change_no_score(tmp_path):
    enwalk.simulate(tmp_path / "e.jsonl", accounts=600, days=60, spammer_share=0.2)
    quiet = [follow("quiet", "other quiet"), tweet("shy", "1", day=59), event("profile", "blank")]
    (tmp_path / "bans.txt").write_text("\n".join(f"banned{n}" for n in range(10_000)))
    with enwalk.Enwalk() as project:
        project.ingest(tmp_path / "e.jsonl", write_lines(tmp_path / "quiet.jsonl", quiet))
        project.train(threads=1)
        before = scores_of(project)
        assert project.label(file=tmp_path / "bans.txt", label="spammer").matched == 0
        assert project.train(threads=1).report.left_out == 10_000
        after = scores_of(project)
    assert len(after) == len(before) + 10_000
    assert {account: after[account] for account in before} == pytest.approx(before)


def test_features_do_not_drift_as_the_graph_grows(simulated):
    snapshot, _ = simulated
    ids, early = snapshot.accounts.ids, np.arange(len(snapshot.accounts)) % 3 > 0
    among = early[snapshot.follower] & early[snapshot.followed]

    def following(edges):
        graph = Snapshot.from_follows(ids, snapshot.follower[edges], snapshot.followed[edges])
        return np.exp(
            behaviour.activity(GraphView.from_snapshot(graph).take(np.flatnonzero(early)))["following"]
        ).mean()

    assert following(among) == pytest.approx(following(slice(None)), rel=0.05)
